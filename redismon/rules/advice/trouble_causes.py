"""The causes that the text can name for a server's trouble: the reason, and then its cure."""

from redismon.facts.logged import TroubleCause

KEEP_THE_FILES = (
    "Do not delete the files to get it started: a master that starts empty wipes its replicas."
)
_RESTORE = "If a replica or a backup has the data, restore from that."

CAUSES: dict[TroubleCause, tuple[str, ...]] = {
    "fork": (
        "there was too little memory to fork",
        "Set vm.overcommit_memory=1 on the host, and leave room for copy-on-write.",
    ),
    "killed": (
        "the child process was killed, most likely for lack of memory",
        "The kernel's log confirms that. Leave room for copy-on-write under the memory limit.",
    ),
    "memory": (
        "it ran out of memory",
        "Give it more memory. A maxmemory below the limit also stops the growth, but then it "
        "evicts keys or refuses writes.",
    ),
    "disk_full": (
        "its disk is full",
        "Free space in its `dir`, or enlarge the volume. Keep the RDB and AOF files.",
    ),
    "read_only": (
        "the file system is read-only",
        "Put the file on a writable volume. A ConfigMap is read-only, systemd's ProtectSystem can "
        "make a directory so, and the kernel does it to a disk with errors.",
    ),
    "permission": (
        "it has no permission for the file or its directory",
        "Let the server's user write to both. In Kubernetes, check fsGroup and runAsUser.",
    ),
    "mounted_file": (
        "the file cannot be replaced, most likely because it is mounted on its own",
        "Mount the directory, not the file: the server saves by renaming a new file over it.",
    ),
    "no_dir": (
        "the file or its directory does not exist",
        "Check the path, and that its volume is still mounted.",
    ),
    "foreign_dir": (
        "its `dir` is a system directory, which is typical of a break-in through an open port",
        "Unless you chose that directory, close the port, set a password, and inspect the host. "
        "Then put `dir` and `dbfilename` back.",
    ),
    "io": ("the disk gives I/O errors", "Check the disk or the volume, and the kernel's log."),
    "port_taken": (
        "its port is in use",
        "Find the process that listens there. It may be another copy of this server, with data.",
    ),
    "bind": (
        "its `bind` address is not one of this host's",
        "Correct `bind`, or start the server after the network is up.",
    ),
    "name": (
        "a host name in its configuration does not resolve",
        "Look the name up from its host. Sentinel takes names only from Redis 6.2 on, with "
        "`sentinel resolve-hostnames yes`, and they must resolve when it starts.",
    ),
    "format": (
        "its RDB is from a newer version, whose format it cannot read",
        "Start the version that wrote the file, or a later one. Valkey cannot load the files of "
        "Redis 7.4 and later.",
        KEEP_THE_FILES,
    ),
    "module": (
        "a module that it needs is missing or does not load",
        "Check its loadmodule lines against the modules that wrote the data.",
        KEEP_THE_FILES,
    ),
    "damaged_rdb": (
        "its RDB is damaged",
        f"Copy the file first. redis-check-rdb shows where, and repairs nothing. {_RESTORE}",
        KEEP_THE_FILES,
    ),
    "damaged_aof": (
        "its AOF is damaged or incomplete",
        f"{_RESTORE} A repair loses every write after the damage, so copy the files before you "
        "run redis-check-aof --fix.",
        KEEP_THE_FILES,
    ),
    "damaged_nodes": (
        "its cluster config file is damaged, or is from a newer version",
        "Without that file it forgets its identity and its slots, so keep a copy. Start the "
        "version that wrote it, or let a replica take over and add this node anew.",
    ),
    "shared_nodes": (
        "another node holds its cluster config file",
        "Give each node its own `dir` or cluster-config-file.",
    ),
    "setting": (
        "its configuration has an error",
        "The lines after the error name the setting. Check that this version knows it.",
    ),
    "tls_files": (
        "its TLS certificate, key or settings cannot be loaded",
        "Check the tls-* paths, and that the server's user can read the files.",
    ),
    "plain_text": (
        "the other end does not speak TLS",
        "It may be a replica, a Sentinel, a probe or an application. Replicas and Sentinels need "
        "tls-replication yes, and cluster members tls-cluster yes.",
    ),
    "certificate": (
        "a certificate is missing, has expired or is not trusted",
        "Check that each end has a valid certificate from a CA that the other trusts.",
    ),
    "stale_data": (
        "it has been without its master for too long, or never synced",
        "Bring the master back if you can. A forced failover loses every write that this replica "
        "lacks, which may be all of them.",
    ),
    "no_votes": (
        "too few masters voted",
        "An election needs a majority of the masters, dead ones counted. Bring them back.",
    ),
    "split_vote": (
        "the Sentinels voted for different leaders",
        "They try again after twice the failover-timeout. If it repeats, check that they can "
        "reach each other, and that none lists Sentinels that are gone.",
    ),
    "never_reached": (
        "that came right after Sentinel began to monitor it, so most likely the address is stale, "
        "or Sentinel's password or TLS setting is wrong",
        "Send PING from Sentinel's host to that address. If it answers, check `sentinel auth-pass` "
        "and tls-replication. If not, and the master has moved, monitor its new address.",
    ),
    "announced": (
        "that came right after Sentinel learned the address, so most likely the node announces "
        "one that Sentinel cannot reach",
        "Send PING from Sentinel's host to that address. If nothing answers, set the node's "
        "replica-announce-ip or `sentinel announce-ip`, and its announced port, to what the others "
        "reach. An error reply means a password or protected-mode instead.",
    ),
    "lookup": (
        "the name does not resolve",
        "Look the name up from that host. In Kubernetes a headless Service and its pods' names "
        "resolve only while a pod is ready, unless it sets publishNotReadyAddresses.",
    ),
    "refused": (
        "nothing listens there",
        "Check that the server runs, and its `bind` and `port`. Its log says why it stopped.",
    ),
    "unformed": (
        "it knows no other node, so it never joined a cluster or has lost its cluster config file",
        "If it was a member, check that cluster-config-file is on a volume that lasts.",
    ),
}
