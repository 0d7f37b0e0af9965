"""The causes that the text can name for a server's trouble: the reason, and then its cure."""

from redismon.rules.diagnosis.row import logged

KEEP_THE_FILES = (
    "Do not delete the files to make it start: a master that starts empty erases the data on its "
    "replicas."
)
_RESTORE = "If a replica or a backup has the data, restore from that."

ROWS = (
    logged(
        "fork",
        "there was too little memory to fork",
        "Set vm.overcommit_memory=1 on the host, and leave room for copy-on-write.",
    ),
    logged(
        "killed",
        "the child process was killed, most likely because memory ran out",
        "Confirm that in the kernel log. Leave room for copy-on-write under the memory limit.",
    ),
    logged(
        "disk_full",
        "its disk is full",
        "Free space in its `dir`, or enlarge the volume. Keep the RDB and AOF files.",
    ),
    logged(
        "read_only",
        "the file system is read-only",
        "Put the file on a writable volume. A ConfigMap is always read-only. systemd's "
        "ProtectSystem can make a directory read-only, and the kernel does the same to a disk "
        "with errors.",
    ),
    logged(
        "permission",
        "it has no permission for the file or its directory",
        "Let the server's user write to both. In Kubernetes, check fsGroup and runAsUser.",
    ),
    logged(
        "mounted_file",
        "the file cannot be replaced, most likely because it is mounted as a single file",
        "Mount the directory, not the file: the server saves by renaming a new file over it.",
    ),
    logged(
        "no_dir",
        "the file or its directory does not exist",
        "Check the path, and that its volume is still mounted.",
    ),
    logged(
        "foreign_dir",
        "its `dir` is a system directory, which is typical of a break-in through an open port",
        "Unless you chose that directory, close the port, set a password, and inspect the host. "
        "Then restore `dir` and `dbfilename`.",
    ),
    logged("io", "the disk gives I/O errors", "Check the disk or the volume, and the kernel log."),
    logged(
        "port_taken",
        "its port is in use",
        "Find the process that listens there. It may be another copy of this server, with data.",
    ),
    logged(
        "bind",
        "its `bind` address does not belong to this host",
        "Correct `bind`, or start the server after the network is up.",
    ),
    logged(
        "name",
        "a host name in its configuration does not resolve",
        "Resolve the name from its host. Sentinel accepts host names only in Redis 6.2 or later, "
        "with `sentinel resolve-hostnames yes`. The names must resolve when Sentinel starts.",
    ),
    logged(
        "open_files",
        "its limit on open files is too low",
        "Raise LimitNOFILE or `ulimit -n` to at least maxclients plus 32. If the number of "
        "clients keeps growing, find the one that leaks connections in CLIENT LIST.",
    ),
    logged(
        "paging_file",
        "the Windows port could not set up or run its replacement for fork, most likely for lack "
        "of memory or paging file",
        "Enlarge the Windows paging file, and check the free disk space.",
    ),
    logged(
        "instruction",
        "it ran an illegal instruction, so most likely the server or a module was built for "
        "another CPU",
        "The bug report shows which file has the instruction. Use a build for this CPU.",
    ),
    logged(
        "page_size",
        "its jemalloc was built for a smaller memory page than this kernel uses",
        "Use a build for this page size (`getconf PAGESIZE`), or a kernel with 4 KiB pages.",
    ),
    logged(
        "kernel_bug",
        "its test for an ARM64 kernel bug that corrupts saves found the bug, or could not run",
        "Upgrade the kernel. `ignore-warnings ARM64-COW-BUG` lets it start, but a save may then "
        "be corrupt.",
    ),
    logged(
        "threads",
        "it cannot create threads",
        "Check the limit on processes. In a container, an old Docker or libseccomp can block the "
        "clone3 call: upgrade them.",
    ),
    logged(
        "locale",
        "its locale is not installed",
        "Install the locale that LANG or LC_ALL names, or set LC_ALL=C for the server.",
    ),
    logged(
        "sandbox",
        "systemd cannot set up the sandbox of its unit",
        "Check that every path in the unit's ReadWritePaths or ReadWriteDirectories exists. In "
        "LXC or OpenVZ, the container may not be allowed to create namespaces.",
    ),
    logged(
        "supervisor",
        "systemd did not learn that it was ready",
        "The unit's Type and PIDFile must match `supervised`, `daemonize` and `pidfile`. If it "
        "was still loading its data, raise TimeoutStartSec.",
    ),
    logged(
        "unbound",
        "it cannot listen on its address",
        "Check whether another process has that port, on IPv4 or IPv6, and check `bind`.",
    ),
    logged(
        "module_data",
        "a module cannot read its data in the RDB, so the file is damaged or is from another "
        "version of the module",
        f"Load the version of the module that wrote the file. {_RESTORE}",
        KEEP_THE_FILES,
    ),
    logged(
        "no_master_address",
        "the line of its configuration that names the master has no address",
        "If a start-up script writes that line, it most likely got no answer when it asked for "
        "the master. Read the script's output before the error.",
    ),
    logged(
        "manifest",
        "its AOF is damaged: the manifest is empty or invalid",
        "Copy the whole AOF directory first. If the base and incr files have data, a new manifest "
        f"that lists them loads it. {_RESTORE}",
        KEEP_THE_FILES,
    ),
    logged(
        "format",
        "its RDB file has the format of a newer version, which it cannot read",
        "Start the version that wrote the file, or a later one. Valkey cannot load the files of "
        "Redis 7.4 and later.",
        KEEP_THE_FILES,
    ),
    logged(
        "module",
        "a module that it needs is missing or does not load",
        "Check that its loadmodule lines load the modules that wrote the data.",
        KEEP_THE_FILES,
    ),
    logged(
        "damaged_rdb",
        "its RDB is damaged",
        "Copy the file first. redis-check-rdb shows where the damage is, but does not repair it. "
        f"{_RESTORE}",
        KEEP_THE_FILES,
    ),
    logged(
        "damaged_aof",
        "its AOF is damaged or incomplete",
        f"{_RESTORE} A repair loses every write after the damage, so copy the files before you "
        "run redis-check-aof --fix.",
        KEEP_THE_FILES,
    ),
    logged(
        "damaged_nodes",
        "its cluster config file is damaged, or is from a newer version",
        "Without that file it forgets its identity and its slots, so keep a copy. Start the "
        "version that wrote it, or let a replica take over and add this node again.",
    ),
    logged(
        "shared_nodes",
        "another node has locked its cluster config file",
        "Give each node its own `dir` or cluster-config-file.",
    ),
    logged(
        "setting",
        "its configuration has an error",
        "The lines after the error name the setting. Check that this version supports it, and "
        "that no variable in it is empty.",
    ),
    logged(
        "tls_files",
        "its TLS certificate, key or settings cannot be loaded",
        "Check the tls-* paths, and that the server's user can read the files.",
    ),
    logged(
        "plain_text",
        "the other end does not use TLS",
        "It may be a replica, a Sentinel, a probe or an application. Replicas and Sentinels need "
        "tls-replication yes, and cluster nodes need tls-cluster yes.",
    ),
    logged(
        "certificate",
        "a certificate is missing, has expired or is not trusted",
        "Check that each end has a valid certificate from a CA that the other trusts.",
    ),
    logged(
        "stale_data",
        "it has been disconnected from its master for too long, or has never synced",
        "Bring the master back if you can. A forced failover loses every write that this replica "
        "does not have, which may be all of them.",
    ),
    logged(
        "no_votes",
        "too few masters voted",
        "An election needs a majority of the masters that serve slots, including the dead ones, "
        "so bring those back. A master without slots does not vote. With fewer than three masters "
        "that serve slots, no automatic failover is possible.",
    ),
    logged(
        "rival",
        "another replica asked for the votes in the same epoch",
        "It tries again by itself. If it keeps losing, find out why several masters fail at once.",
    ),
    logged(
        "minority",
        "it cannot reach a majority of the masters",
        "Check that the other masters are running at the addresses in CLUSTER NODES, and that "
        "this node can reach their bus ports.",
    ),
    logged(
        "unserved",
        "at least one slot has no working master",
        "CLUSTER NODES shows whether a master has failed, or the slots were never assigned. A new "
        "node logs this until it joins a cluster.",
    ),
    logged(
        "short_election",
        "it gave up in less than a second, so most likely failover-timeout is too short or the "
        "clock jumps",
        "Check `sentinel failover-timeout`. It is in milliseconds, and the default is 180000.",
    ),
    logged(
        "abandoned",
        "the other end closed the connection without a TLS error",
        "If it is a TCP health check, this is harmless. Otherwise a client may reject the "
        "server's certificate: check that it trusts the CA, and that the certificate has the name "
        "or address that it connects to.",
    ),
    logged(
        "split_vote",
        "the Sentinels voted for different leaders",
        "They try again after twice the failover-timeout. If this happens again, check that they "
        "can reach each other, and that none of them lists Sentinels that no longer exist.",
    ),
    logged(
        "never_reached",
        "this happened right after Sentinel began to monitor it, so most likely the address is "
        "stale, or Sentinel's password or TLS setting is wrong",
        "Send PING from Sentinel's host to that address. If it answers, check `sentinel "
        "auth-pass` and tls-replication. If it does not answer and the master has moved, monitor "
        "its new address.",
    ),
    logged(
        "announced",
        "this happened right after Sentinel learned the address, so most likely the node "
        "announces one that Sentinel cannot reach",
        "Send PING from Sentinel's host to that address. If nothing answers, set the node's "
        "replica-announce-ip or `sentinel announce-ip`, and its announced port, to an address "
        "that the others can reach. If you get an error reply, check the password and "
        "protected-mode instead.",
    ),
    logged(
        "lookup",
        "the name does not resolve",
        "Resolve the name from that host. In Kubernetes, a headless Service and its pods' names "
        "resolve only while a pod is ready, unless the Service sets publishNotReadyAddresses.",
    ),
    logged(
        "refused",
        "nothing listens there",
        "Check that the server is running, and check its `bind` and `port`. Its log says why it "
        "stopped.",
    ),
    logged(
        "unformed",
        "it knows no other node, so it never joined a cluster or has lost its cluster config file",
        "If it was in a cluster, check that cluster-config-file is on a persistent volume.",
    ),
    logged(
        "maybe_never_reached",
        "the text does not show that Sentinel ever reached it, so it is down, the address is "
        "stale, or Sentinel's password or TLS setting is wrong",
        "Send PING from Sentinel's host to that address. If it answers, check `sentinel "
        "auth-pass` and tls-replication. If it does not answer and the master has moved, monitor "
        "its new address.",
    ),
    logged(
        "maybe_announced",
        "the text does not show that Sentinel ever reached that address, so the node is down, or "
        "it announces an address that Sentinel cannot reach, as happens behind NAT",
        "Check that the node is running and has that address. If it has another, set its "
        "replica-announce-ip or `sentinel announce-ip`. If PING from Sentinel's host gets an "
        "error reply, check the password and protected-mode.",
    ),
    logged(
        "module_file",
        "the file of a module cannot be loaded",
        "The quoted line says why: the file or a library that it needs is missing, the file is "
        "not executable, or it was built for another system.",
    ),
    logged(
        "module_init",
        "a module refused to initialize",
        "The module's own lines before this say why. Check its arguments, that it supports this "
        "server's version, and that it is not loaded twice.",
    ),
    logged(
        "chown",
        "the start-up script cannot change the owner of the data directory",
        "This is common on NFS and in rootless containers. Run the container as the user that "
        "owns the directory. The official image then skips this step.",
    ),
    logged(
        "wrong_cpu",
        "its program was built for another CPU architecture",
        "Use an image or a package for this host's architecture.",
    ),
    logged(
        "bus_error",
        "it got SIGBUS, so a mapped file such as its program became unreadable, or it made an "
        "invalid memory access",
        "Check the kernel log for disk or memory errors. Check whether the program or a module is "
        "on network storage, or was replaced while it ran. Otherwise check the known bugs of this "
        "version.",
    ),
    logged(
        "assertion",
        "one of its internal checks failed, which means a bug or damaged data",
        "The line that begins with `==>` names the check. Search the known bugs of this version "
        "for it. Keep a copy of the data files.",
    ),
    logged(
        "remote_disk",
        "its network storage does not respond",
        "Check the mount of its `dir`, and the storage server. A local disk avoids this.",
    ),
    logged(
        "no_tls",
        "it does not accept tls-port, so most likely it was built without TLS",
        "Use Redis 6 or later, or Valkey, built with BUILD_TLS=yes.",
    ),
    logged(
        "directive",
        "its configuration has a setting that this version does not know, or that has the wrong "
        "number of values",
        "The line that begins with `>>>` shows it. Check whether the file is from a newer "
        "version, whether the setting needs a module or Sentinel mode, and whether a variable in "
        "it is empty.",
    ),
    logged(
        "old_master",
        "it is a former master, which a failover replaced",
        "Bring it back, and Sentinel makes it a replica. That discards any writes that only it "
        "has, so copy its files first if you need them. If it is gone permanently, send SENTINEL "
        "RESET to one Sentinel at a time.",
    ),
    logged(
        "error_reply",
        "it answers Sentinel's PING with an error, most likely because of the password or "
        "protected mode",
        "Send PING from Sentinel's host with Sentinel's credentials, and read the error. For "
        "NOAUTH or WRONGPASS, correct `sentinel auth-pass` and `sentinel auth-user`. For DENIED, "
        "give the node a password. MISCONF means that it cannot save.",
    ),
    logged(
        "demoted",
        "that node reports that it is a replica",
        "INFO replication there names its master. If that is the right master, make the Sentinels "
        "monitor its address.",
    ),
    logged(
        "no_info",
        "Sentinel has had no INFO reply from that address, so the node is down, the address is "
        "wrong, or only one of them uses TLS",
        "Send PING from Sentinel's host to that address. If the node is running at another "
        "address, correct its replica-announce-ip, or the address that Sentinel monitors.",
    ),
    logged(
        "unassigned",
        "some slots are not assigned to any node",
        "A new or reset cluster needs all 16384 slots assigned. If the cluster had data, first "
        "check for a master that was forgotten or a migration that was interrupted: `redis-cli "
        "--cluster check` shows the slots. Slots that you assign start empty.",
    ),
)
