"""The commands that change data, as INFO COMMANDSTATS names them."""

_BY_TYPE = (
    "del unlink copy move rename renamenx restore restore-asking migrate sort swapdb flushdb",
    "flushall expire expireat pexpire pexpireat persist",
    "set setnx setex psetex mset msetnx getset getdel getex append setrange incr incrby",
    "incrbyfloat decr decrby setbit bitop bitfield pfadd pfmerge",
    "hset hsetnx hmset hdel hincrby hincrbyfloat hsetex hgetex hgetdel hexpire hpexpire",
    "hexpireat hpexpireat hpersist",
    "lpush rpush lpushx rpushx lpop rpop lmpop blpop brpop blmpop lset linsert lrem ltrim lmove",
    "blmove rpoplpush brpoplpush",
    "sadd srem spop smove sinterstore sunionstore sdiffstore",
    "zadd zincrby zrem zremrangebyscore zremrangebyrank zremrangebylex zpopmin zpopmax zmpop",
    "bzpopmin bzpopmax bzmpop zunionstore zinterstore zdiffstore zrangestore geoadd geosearchstore",
    "xadd xdel xtrim xack xclaim xautoclaim xreadgroup xsetid",
)
WRITE_COMMANDS = frozenset(" ".join(_BY_TYPE).split())
