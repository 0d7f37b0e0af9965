"""Why a server cannot start: its build, its supervisor, its settings or its files."""

from redismon.explain.diagnoses.host import UNIT
from redismon.explain.diagnoses.row import cause
from redismon.explain.safe_steps import KEEP_THE_FILES, RESTORE

_NAME = "(?:redis|valkey|keydb)"

ROWS = (
    cause(
        "page_size",
        "its jemalloc was built for a smaller memory page than this kernel uses",
        "Check the page size with `getconf PAGESIZE`, and use a build for that size.",
        message="<jemalloc>: Unsupported system page size",
    ),
    cause(
        "wrong_cpu",
        "its program was built for another CPU architecture",
        "Check the architecture with `uname -m`, and use an image or a package for it.",
        message=rf"exec \S{{0,100}}{_NAME}\S{{0,60}}: exec format error",
    ),
    cause(
        "kernel_bug",
        "its test for an ARM64 kernel bug that corrupts saves found the bug, or could not run",
        "Check whether a later kernel is available. `ignore-warnings ARM64-COW-BUG` lets it "
        "start, but a save may then be corrupt.",
        message=r"\w{1,10} will now exit to prevent data corruption",
    ),
    cause(
        "threads",
        "it cannot create threads",
        "Check the limit on processes. In a container, an old Docker or libseccomp blocks clone3.",
        message="Fatal: Can't initialize (?:Background Jobs|IO thread)",
    ),
    cause(
        "locale",
        "its locale is not installed",
        "Check which locale LANG or LC_ALL names. Install it, or set LC_ALL=C for the server.",
        message="Failed to configure LOCALE for invalid",
    ),
    cause(
        "sandbox",
        "systemd cannot set up the sandbox of its unit",
        "Check that every path in the unit's ReadWritePaths or ReadWriteDirectories exists. In "
        "LXC or OpenVZ, the container may not be allowed to create namespaces.",
        message=rf"(?:{UNIT}.{{0,60}}|ExecStart=\S{{0,100}}{_NAME}.{{0,200}})status=226/NAMESPACE",
    ),
    cause(
        "supervisor",
        "systemd did not learn that it was ready",
        "Check that the unit's Type and PIDFile match `supervised`, `daemonize` and `pidfile`. If "
        "it was still loading its data, raise TimeoutStartSec.",
        message=rf"{UNIT}(?:[Ss]tart(?:-post)? operation timed out|Failed with result 'protocol)",
    ),
    cause(
        "chown",
        "the start-up script cannot change the owner of the data directory",
        "Check who owns it, and run the container as that user. The official image then skips "
        "this step, which often fails on NFS and in rootless containers.",
        message=r"chown: (?:changing ownership of )?'?(?:\.|/data)\S{0,200}: "
        r"(?:Operation not|Permission d|Read-only)",
    ),
    cause(
        "no_master_address",
        "the line of its configuration that names the master has no address",
        "If a start-up script writes that line, it most likely got no answer when it asked for "
        "the master. Read the script's output before the error.",
        message=r">>> '(?:sentinel monitor \S{1,200}|replicaof|slaveof)"
        r"""[ "]{0,9}\d{0,5}[ "\d]{0,9}'""",
        vagueness=-1,
    ),
    cause(
        "no_tls",
        "it does not accept tls-port, so most likely it was built without TLS",
        "Check that it is Redis 6 or later, or Valkey, and was built with BUILD_TLS=yes.",
        message=r"""Failed finding TLS support|>>> 'tls-port "?\d{1,5}"?'""",
        vagueness=-1,
    ),
    cause(
        "directive",
        "its configuration has a setting that this version does not know, or that has the wrong "
        "number of values",
        "Check whether the file is from a newer version, whether the setting needs a module or "
        "Sentinel mode, and whether a variable in it is empty.",
        message="Bad directive or wrong number of arg",
    ),
    SETTING := cause(
        "setting",
        "its configuration has an error",
        "Check that this version supports the setting, and that no variable in it is empty.",
        message=r"FATAL CONFIG FILE ERROR|FATAL: Data file was created"
        r"|Configured to not listen|>>> '"
        r"|Sentinel (?:needs config file|started without a config)|\w{1,10} port number too high"
        r"|Sentinel config from STDIN|Fatal: too many I/O threads|No bind address is configured"
        r"|Critical error while loading ACLs|Configuring \w{1,10} with users defined in"
        r"|Module Configuration detected without|Unresolved Configuration\(s\) Detected"
        r"|You can't have keys in a DB different|Aborting \w{1,10} startup because of ACL",
    ),
    cause(
        "tls_files",
        "its TLS certificate, key or settings cannot be loaded",
        "Check the tls-* paths, and that the server's user can read the files.",
        message=r"Failed to (?:configure (?:TLS|CA certificate|cipher)|load DH params)"
        r"|Failed to load (?:client |server )?(?:certificate|private key)|Invalid tls-protocols"
        r"|No tls-(?:cert|key)-file configured|Either tls-ca-cert-file or",
        vagueness=-1,
    ),
    cause(
        "module_file",
        "the file of a module cannot be loaded",
        "Check that file and the libraries that it needs with `ls -l` and `ldd`.",
        message=r"Module \S{1,300} failed to load: ",
        vagueness=-1,
    ),
    cause(
        "module_init",
        "a module refused to initialize",
        "The module's own lines before this say why. Check its arguments, that it supports this "
        "server's version, and that it is not loaded twice.",
        message=r"Module \S{1,300} initialization failed",
        vagueness=-1,
    ),
    MODULE := cause(
        "module",
        "a module that it needs is missing or does not load",
        "Check that its loadmodule lines name the modules that wrote the data.",
        KEEP_THE_FILES,
        message="Can't load module from",
    ),
    MODULE_DATA := cause(
        "module_data",
        "a module cannot read its data in the RDB, so the file is damaged or is from another "
        "version of the module",
        "Check which version of the module wrote the file, and load that one.",
        KEEP_THE_FILES,
        of="crash",
        message="Guru Meditation: Error loading data from RDB",
        vagueness=-1,
    ),
    FORMAT := cause(
        "format",
        "its RDB file has the format of a newer version, which it cannot read",
        "Check which version wrote the file, and start that one or a later one. Valkey cannot "
        "load the files of Redis 7.4 and later.",
        KEEP_THE_FILES,
    ),
    DAMAGED_RDB := cause(
        "damaged_rdb",
        "its RDB is damaged",
        f"redis-check-rdb shows where the damage is, but does not repair it. {RESTORE}",
        KEEP_THE_FILES,
    ),
    cause(
        "aof_command",
        "its AOF has a command that is renamed or disabled, or that is from a missing module or a "
        "later version",
        "Compare rename-command, loadmodule and the version with those that wrote the file. Then "
        "start it as it was, let it rewrite its AOF, and only then make the change again.",
        "Do not repair or edit the file: it is sound.",
        KEEP_THE_FILES,
        message="Unknown command .{1,200} reading the append only"
        r"|Error reading the append only file \S{1,200} error: unknown command",
        vagueness=-1,
    ),
    cause(
        "damaged_aof",
        "its AOF is damaged or incomplete",
        f"{RESTORE} Otherwise run redis-check-aof --fix on a copy: it drops every write after the "
        "damage.",
        KEEP_THE_FILES,
        message=r"(?:Bad file format|Unexpected end of file) reading the append only"
        r"|FATAL AOF MANIFEST|Fatal error: the truncated file|AOF (?:\S{1,200} )?is not valid"
        r"|The append log file \S{1,200} doesn't exist",
    ),
    cause(
        "manifest",
        "its AOF is damaged: the manifest is empty or invalid",
        f"{RESTORE} If the base and incr files have data, a new manifest that lists them loads it.",
        KEEP_THE_FILES,
        message="Found an empty AOF manifest|Invalid AOF manifest file",
        vagueness=-1,
    ),
    cause(
        "damaged_nodes",
        "its cluster config file is damaged, or is from a newer version",
        "Keep that file: without it, the node forgets its id and its slots. Check which version "
        "wrote it, and check in CLUSTER NODES elsewhere whether a replica has taken over.",
        message="Unrecoverable error: corrupted cluster config",
    ),
    cause(
        "shared_nodes",
        "another node has locked its cluster config file",
        "Find that process. If it is another node, give this one its own `dir`.",
        message="Sorry, the cluster configuration file",
    ),
)
