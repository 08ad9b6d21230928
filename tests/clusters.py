"""A real Kubernetes API server and a real slurmctld, each in a network namespace of its own.

    with Kubernetes.start(folder) as cluster:
        cluster.reset("node0", "node1")
        cluster.hook("--db", database, "--apply")
        assert cluster.cordoned() == {"node1"}

Each skips the test when its programs are not on PATH. Neither needs root.
"""

import contextlib
import json
import os
import pwd
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import time

from conftest import ROOT, need, run

EXAMPLES = ROOT / "examples"
START_SECONDS = 120


def environment(**settings):
    """This process's environment, less whatever could lead to another cluster or a proxy."""
    foreign = ("KUBE", "SLURM", "SBATCH", "SCONTROL", "SINFO", "FABSWEEP_NOTIFY")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(foreign) and not name.lower().endswith("_proxy")
    }
    closed = {"KUBECONFIG": os.devnull, "SLURM_CONF": os.devnull}
    return {**kept, **closed, **{name: str(value) for name, value in settings.items()}}


def hook_command():
    """Names the interpreter, since the python3 on PATH may be a version manager's slow shim."""
    return [sys.executable, shutil.which("fabsweep-cordon")]


class Namespace:
    """A network that leads nowhere, and the servers that were started in it."""

    NETWORK = "ip link set lo up"

    def __init__(self, folder):
        need("unshare", "nsenter", "setpriv", "ip")
        self.folder = folder
        self.settings = {"HOME": folder}
        self.servers = {}
        user = [] if os.geteuid() == 0 else ["--user", "--map-current-user", "--keep-caps"]
        if run("unshare", *user, "--net", "true", expect=None).returncode:
            need(root=True)
        # It ends when its stdin closes, even if this process is killed.
        self.holder = subprocess.Popen(
            ["unshare", *user, "--net", "sh", "-c", f"{self.NETWORK} && echo up && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline() == b"up\n"
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--net"]
        self.enter += ["--user", "--preserve-credentials"] if user else []

    def run(self, *command, env=None, **options):
        settings = environment(**{**self.settings, **(env or {})})
        return run(*self.enter, *command, env=settings, **options)

    def serve(self, program, *arguments):
        with open(self.folder / f"{program}.log", "ab") as log:
            self.servers[program] = subprocess.Popen(
                [*self.enter, "setpriv", "--pdeathsig=KILL", program, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=environment(**self.settings),
                start_new_session=True,
            )

    def wait_until(self, ready):
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            ended = [name for name, server in self.servers.items() if server.poll() is not None]
            if ended or time.monotonic() > deadline:
                logs = [(self.folder / f"{name}.log").read_text() for name in ended or self.servers]
                raise AssertionError("did not start:\n" + "\n".join(log[-3000:] for log in logs))
            time.sleep(0.3)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self.servers.values():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
        self.holder.communicate()

    @classmethod
    @contextlib.contextmanager
    def start(cls, folder):
        need(*cls.PROGRAMS)
        folder.mkdir(parents=True, exist_ok=True)
        with cls(folder) as cluster:
            cluster.boot()
            yield cluster


class Kubernetes(Namespace):
    """kube-apiserver and etcd with no kubelet. The hook runs as the example's service account."""

    PROGRAMS = ("kube-apiserver", "etcd", "kubectl", "openssl")
    SERVER = "https://127.0.0.1:6443"

    def boot(self):
        key, token = self.folder / "accounts.key", secrets.token_hex(16)
        run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key)
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        self.serve("etcd", "--data-dir=etcd", "--logger=zap")
        self.serve(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--cert-dir=certificates",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=fabsweep-test",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        )
        self.admin = self.kubeconfig("admin", token)
        self.wait_until(lambda: self.kubectl("get", "--raw=/readyz", expect=None).stdout == "ok")
        self.kubectl("apply", "-f", EXAMPLES / "kubernetes" / "rbac.yaml")
        self.settings["KUBECONFIG"] = self.account("fabsweep-cordon")

    def kubeconfig(self, name, token, server=SERVER):
        authority = str(self.folder / "certificates" / "apiserver.crt")
        cluster = {"server": server, "certificate-authority": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def account(self, name):
        """A kubeconfig for a service account of the namespace fabsweep."""
        token = self.kubectl("create", "token", name, "--namespace=fabsweep", "--duration=6h")
        return self.kubeconfig(name, token.stdout.strip())

    def kubectl(self, *arguments, **options):
        """Runs kubectl as the administrator."""
        return self.run("kubectl", *arguments, env={"KUBECONFIG": self.admin}, **options)

    def create(self, *objects):
        listing = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("create", "--validate=false", "-f", "-", input=json.dumps(listing))

    def reset(self, *nodes):
        """Replaces all nodes by these, each a name or the result of node()."""
        self.kubectl("delete", "--raw=/api/v1/nodes")
        self.create(*(node(each) if isinstance(each, str) else each for each in nodes))

    def nodes(self):
        items = json.loads(self.kubectl("get", "--raw=/api/v1/nodes").stdout)["items"]
        return {item["metadata"]["name"]: item for item in items}

    def cordoned(self):
        return {name for name, item in self.nodes().items() if item["spec"].get("unschedulable")}

    def events(self, item):
        """The Events about one of nodes(), oldest first."""
        query = f"fieldSelector=involvedObject.uid={item['metadata']['uid']}"
        listing = json.loads(self.kubectl("get", f"--raw=/api/v1/events?{query}").stdout)
        return sorted(listing["items"], key=lambda event: int(event["metadata"]["resourceVersion"]))

    def hook(self, *arguments, **options):
        return self.run(*hook_command(), *arguments, **options)

    def as_admin(self):
        """A shell's words for the administrator's kubectl, to use in a stand_in()."""
        return f"real --kubeconfig={shlex.quote(str(self.admin))}"


def node(name, labels=None, addresses=()):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}},
        "status": {"addresses": [{"type": "InternalIP", "address": each} for each in addresses]},
    }


class Slurm(Namespace):
    """slurmctld and munged with no slurmd. Nodes are gpu1 to gpu40, and those of SPECIAL."""

    PROGRAMS = ("slurmctld", "munged", "scontrol", "sinfo")
    ADDRESS = "10.99.0.1"
    # Slurm resolves no address at all on a host that has only loopback.
    NETWORK = (
        f"{Namespace.NETWORK} && ip link add near type veth peer name far"
        f" && ip address add {ADDRESS}/24 dev near && ip link set near up"
    )
    SPECIAL = (
        "NodeName=login NodeAddr=127.0.2.1 Features=fast,fabsweep-never-cordon",
        "NodeName=alias NodeHostname=host9.example.org NodeAddr=10.99.0.9",
    )

    def boot(self):
        key, socket = self.folder / "munge.key", self.folder / "munge"
        key.write_bytes(secrets.token_bytes(64))
        key.chmod(0o600)
        files = [f"--key-file={key}", f"--socket={socket}", "--pid-file=pid", "--seed-file=seed"]
        self.serve("munged", "--foreground", "--force", *files)
        self.wait_until(socket.exists)
        self.settings["SLURM_CONF"] = self.configuration("slurm.conf")
        self.start_controller("-c")

    def restart(self):
        self.scontrol("shutdown", "slurmctld")
        self.servers.pop("slurmctld").wait(START_SECONDS)
        self.start_controller()

    def start_controller(self, *options):
        self.serve("slurmctld", "-D", "-i", *options)
        self.wait_until(lambda: "is UP" in self.scontrol("ping", expect=None).stdout)

    def configuration(self, name, *more):
        lines = [
            "ClusterName=test",
            f"SlurmctldHost={os.uname().nodename.split('.')[0]}({self.ADDRESS})",
            f"SlurmUser={pwd.getpwuid(os.geteuid()).pw_name}",
            f"AuthInfo=socket={self.folder}/munge",
            f"StateSaveLocation={self.folder}/state",
            f"SlurmctldPidFile={self.folder}/slurmctld.pid",
            "MailProg=/bin/true",
            "SlurmdTimeout=0",
            "ReturnToService=0",
            "ProctrackType=proctrack/linuxproc",
            "NodeName=gpu[1-40] NodeAddr=127.0.1.[1-40]",
            *self.SPECIAL,
            "PartitionName=all Nodes=ALL Default=YES",
            *more,
        ]
        path = self.folder / name
        path.write_text("\n".join(lines) + "\n")
        return path

    def scontrol(self, *arguments, **options):
        return self.run("scontrol", *arguments, **options)

    def reset(self):
        """Makes every node idle, with no history. Nodes start in the state UNKNOWN."""
        self.scontrol("update", "NodeName=ALL", "State=DOWN", "Reason=reset")
        self.scontrol("update", "NodeName=ALL", "State=RESUME", "Extra=")

    def drained(self):
        """The reason of each node that is drained or down."""
        lines = self.run("sinfo", "--list-reasons", "--Node", "--noheader", "--format=%N %E")
        return dict(line.split(" ", 1) for line in lines.stdout.splitlines())

    def hook(self, *arguments, **options):
        return self.run(*hook_command(), "--slurm", *arguments, **options)


def stand_in(folder, program, script):
    """Puts a shell script in front of a program. Returns the environment that finds it."""
    (folder / "bin").mkdir(exist_ok=True)
    real = shlex.quote(shutil.which(program) or "false")
    path = folder / "bin" / program
    path.write_text(
        f'#!/bin/bash\nreal() {{ {real} "$@"; }}\ncd {shlex.quote(str(folder))}\n{script}\n'
    )
    path.chmod(0o755)
    return {"PATH": f"{path.parent}:{os.environ['PATH']}"}


def hook_without_cluster(folder, *arguments, env=None, program=None, **options):
    """Runs the hook on a PATH that has Python, and neither kubectl nor scontrol."""
    bare = folder / "bare"
    if not bare.exists():
        bare.mkdir()
        (bare / "python3").symlink_to(sys.executable)
    settings = environment(**{"PATH": bare, **(env or {})})
    return run(program or shutil.which("fabsweep-cordon"), *arguments, env=settings, **options)
