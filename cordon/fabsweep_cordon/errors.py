"""What can stop the hook, each with its exit code."""


class HookError(Exception):
    exit_code: int


class BadInput(HookError):
    exit_code = 2


class Refused(HookError):
    exit_code = 4


class ClusterError(HookError):
    exit_code = 5


class Conflict(ClusterError):
    """The node changed between reading and writing it, and nothing was written."""


class Interrupted(BaseException):
    """SIGINT or SIGTERM. Not an Exception, so that nothing takes it for a failure to retry."""
