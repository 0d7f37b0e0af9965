"""The causes that lie in a server's host: its memory, disk, network and CPU."""

from redismon.explain.diagnoses.row import cause
from redismon.explain.safe_steps import FREE_SPACE, LOOK_UP

_ROOM = "Check the kernel log, and whether the memory limit leaves room for copy-on-write."
UNIT = r"(?:redis|valkey|keydb)[\w@.-]{0,60}\.service: "

ROWS = (
    cause(
        "fork",
        "there was too little memory to fork",
        f"{_ROOM} Then set vm.overcommit_memory=1 on the host.",
        words="fork: (?:Cannot allocate|Out of) memory",
    ),
    cause(
        "killed",
        "the child process was killed, most likely because memory ran out",
        _ROOM,
        words=r"by signal 9\b",
    ),
    cause(
        "out_of_memory",
        of="crash",
        message=r"Out Of Memory allocating|OOMKilled|Guru Meditation: .{0,30}OUT OF MEMORY"
        r"|redis-server\S{0,200}zmalloc_default_oom"
        r"|[Oo]ut of memory: Kill(?:ed)? process \d{1,7} \((?:redis|valkey|keydb)"
        rf"|{UNIT}(?:Failed with result 'oom-kill|A process .{{0,40}}OOM killer)",
    ),
    cause("disk_full", "its disk is full", FREE_SPACE, words="No space left|[Qq]uota [Ee]xceeded"),
    cause(
        "read_only",
        "the file system is read-only",
        "Check the mount, the unit's ProtectSystem, and the kernel log for disk errors. A "
        "ConfigMap is always read-only. Then copy the file to a writable volume.",
        words="Read-only file system",
    ),
    cause(
        "permission",
        "it has no permission for the file or its directory",
        "Check who owns both, and in Kubernetes fsGroup and runAsUser. Then let the server's user "
        "write to both.",
        words="(?<!bind: )Permission denied",
    ),
    cause(
        "open_files",
        "its limit on open files is too low",
        "Check in CLIENT LIST whether a client leaks connections. If none does, raise LimitNOFILE "
        "or `ulimit -n` to at least maxclients plus 32.",
        words="Too many open files|No file descriptors available",
        message="Your current 'ulimit -n' of",
    ),
    cause(
        "mounted_file",
        "the file cannot be replaced, most likely because it is mounted as a single file",
        "Check the mounts, and keep a copy of the file. Mount the directory, not the file: the "
        "server saves by renaming a new file over it.",
        words="[Rr]esource busy",
    ),
    cause(
        "is_directory",
        "the name of its file is taken by a directory",
        "Check what is in that directory, and whether it is a mount: Docker makes a directory "
        "when it is asked to mount a file that does not exist. Then move it away.",
        words="Is a directory",
    ),
    cause(
        "no_dir",
        "the file or its directory does not exist",
        "Check the path, and that its volume is still mounted.",
        words="No such file or directory",
    ),
    cause(
        "remote_disk",
        "its network storage does not respond",
        "Check the mount of its `dir`, and the storage server. A local disk avoids this.",
        words=r"(?:disk|file|saving): (?:Connection timed out|Host is down|Transport end)",
    ),
    cause(
        "io",
        "the disk gives I/O errors",
        "Check the disk or the volume, and the kernel log.",
        words="Input/output error|I/O error|Stale file handle",
    ),
    cause(
        "port_taken",
        "its port is in use",
        "Find the process that listens there. It may be another copy of this server, with data.",
        words="Address (?:already )?in use",
    ),
    cause(
        "bind",
        "its `bind` address does not belong to this host",
        "Compare `bind` with the host's addresses, and check that the network is up at its start.",
        words="Cannot assign requested address|Address not available",
    ),
    cause(
        "unbound",
        "it cannot listen on its address",
        "Check whether another process has that port, on IPv4 or IPv6, and check `bind`.",
        words="TCP listening socket",
    ),
    cause(
        "lookup",
        "a host name does not resolve",
        LOOK_UP,
        words="Name or service not known|name resolution|Name does not resolve|nodename nor",
        message=r"Can't resolve (?:\w{1,10} )?(?:instance )?hostname|Wrong hostname or port for",
    ),
    cause(
        "refused",
        "nothing listens there",
        "Check that the server is running, and check its `bind` and `port`. Its log says why it "
        "stopped.",
        words="[Cc]onnection refused|ECONNREFUSED",
    ),
    PAGING_FILE := cause(
        "paging_file",
        "the Windows port could not set up or run its replacement for fork, most likely for lack "
        "of memory or paging file",
        "Check the free disk space. Then enlarge the Windows paging file.",
        message="The Windows version of Redis (?:allocates|reserves)|QForkMasterInit: system",
    ),
    cause(
        "instruction",
        "it ran an illegal instruction, so most likely the server or a module was built for "
        "another CPU",
        "The bug report shows which file has the instruction. Use a build for this CPU.",
        of="crash",
        message=r"\w{1,10} \S{1,20} crashed by signal: 4\b",
    ),
    cause(
        "bus_error",
        "it got SIGBUS, so a mapped file became unreadable, or it made an invalid memory access",
        "Check the kernel log for disk or memory errors, and whether the program or a module is "
        "on network storage or was replaced while it ran.",
        of="crash",
        message=r"\w{1,10} \S{1,20} crashed by signal: 7\b",
    ),
    cause(
        "assertion",
        "one of its internal checks failed, which means a bug or damaged data",
        "The line that begins with `==>` names the check. Search the known bugs of this version "
        "for it. Keep a copy of the data files.",
        of="crash",
        message="=== ASSERTION FAILED",
    ),
)
