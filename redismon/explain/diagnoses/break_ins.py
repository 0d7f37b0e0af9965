"""What intruders leave behind. They make a server save its data as a file that the host runs."""

from redismon.explain.diagnoses.row import LoggedCause, cause
from redismon.explain.faults.row import FaultKind
from redismon.explain.safe_steps import AFTER_A_BREAK_IN

# These follow the name of the setting, in a log line or in a reply to CONFIG GET.
_DIR = r"\bdir (?:{})/?(?![\w./-])"
_FILE = r"(?:dbfilename|RDB file|final destination) (?:{})(?![\w./-])"
_CRON = r"/var/spool/cron\S{0,30}?|/etc/cron[\w.]{0,10}"
_SYSTEM = (
    r"/etc(?:/(?:profile\.d|init\.d|sudoers\.d|ld\.so\.conf\.d|systemd/system))?"
    r"|/(?:usr/)?s?bin|\S{0,99}[/\\]Start Menu[/\\]Programs[/\\]Startup"
)
_WEB = r"/var/www(?:/html)?|\S{0,99}/(?:html|htdocs|wwwroot|public_html|webapps)(?:/\S{0,99}?)?"
_RUNS = (
    r"root|crontab|authorized_keys2?|passwd|shadow|ld\.so\.preload|\.(?:bashrc|profile)"
    r"|\S{1,99}\.(?:so|php\d?|jspx?|aspx?|sh|bat|hta|dll|exe)"
)
_MODULE = r"(?:(?:(?:/var)?/tmp|/dev/shm)/\S{1,99}|(?:\S{0,99}/)?(?:exp(?:_lin)?|red2|pwn)\.so)"


def _sign(
    name: str, reason: str, words: str, of: FaultKind = "break_in", message: str = ""
) -> LoggedCause:
    reason = f"{reason}, which is typical of a break-in through an open port"
    return cause(name, reason, *AFTER_A_BREAK_IN, words=words, of=of, message=message, vagueness=-2)


ROWS = (
    _sign("cron_dir", "its `dir` is a cron directory", _DIR.format(_CRON)),
    _sign("ssh_dir", "its `dir` is a directory of SSH keys", _DIR.format(r"\S{0,99}/\.ssh")),
    _sign("web_dir", "its `dir` is a web server's directory", _DIR.format(_WEB)),
    _sign("system_dir", "its `dir` is a system directory", _DIR.format(_SYSTEM)),
    _sign(
        "foreign_file",
        "its `dbfilename` names a file that the host runs or trusts",
        _FILE.format(_RUNS),
    ),
    _sign(
        "foreign_module",
        "a module is from a temporary directory or has the name of a known exploit",
        rf"^(?:path|loadmodule) {_MODULE}(?<=\.so)",
        "foreign_code",
        rf"Module (?:'\S{{1,99}}' loaded from )?{_MODULE}|Module 'system' loaded",
    ),
    PLANTED_JOB := _sign(
        "planted_job",
        "a value is a cron job that downloads a script",
        r"(?:\*(?:/\d{1,2})? ){4}\* .{0,30}\b(?:curl|wget|cd1|wd1|bash -i)\b",
        "foreign_code",
    ),
)
