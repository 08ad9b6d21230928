"""
Hosts that are reached through a real sshd: namespaces on one bridge, made as root.

Host N is nodeN.lab.test at 10.0.0.(N+1). Its sshd listens on PORT and admits only USER, a second
name for root. The launching host is none of them, and alone holds the key.
"""

import os
import subprocess

from conftest import need, run
from hosts import LIFETIME, Namespace, wait_until

PORT = 2222
USER = "sweeper"

SERVER = """Port {port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/authorized_keys
AllowUsers {user}
StrictModes no
UsePAM no
PasswordAuthentication no
PidFile none
SetEnv PATH={path} TMPDIR={folder}/tmp
"""
CLIENT = "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel error\n"


class RootNamespace(Namespace):
    """sshd changes user, which it cannot do under a user namespace."""

    def __init__(self, *command):
        super().__init__(*command, "unshare", "--net", "--uts", "--mount")
        self.enter = ["nsenter", f"--target={self.pid}", "-n", "-u", "-m"]


class SshHosts:
    def __init__(self, folder, count):
        need("unshare", "nsenter", "ip", "sshd", "ssh", "ssh-keygen", "mpirun", root=True)
        self.folder, self.nodes, self._servers = folder, [], []
        self.names = [f"node{index}.lab.test" for index in range(count)]
        self._write_files()
        self.launching = RootNamespace()
        self.launching.sh(
            f"mount --bind {folder}/passwd /etc/passwd; mount --bind {folder}/names /etc/hosts;"
            "mount -t tmpfs none /run; mkdir /run/sshd; ip link set lo up;"
            "ip link add net up type bridge; ip addr add 10.0.0.254/24 dev net"
        )
        for index in range(count):
            self._add_node(index)
        for node in self.nodes:
            wait_until(lambda: f":{PORT:04X} " in open(f"/proc/{node.pid}/net/tcp").read())

    def _write_files(self):
        folder, keys = self.folder, self.folder / "home/.ssh"
        keys.mkdir(parents=True)
        (folder / "tmp").mkdir()
        for key in (keys / "id_ed25519", folder / "host_key"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        (keys / "id_ed25519.pub").rename(folder / "authorized_keys")
        (keys / "config").write_text(CLIENT)
        settings = dict(port=PORT, user=USER, folder=folder, path=os.environ["PATH"])
        (folder / "sshd_config").write_text(SERVER.format(**settings))
        users = [f"{name}:*:0:0::{folder}/home:/bin/sh\n" for name in ("root", USER)]
        (folder / "passwd").write_text("".join(users) + "sshd:*:99:99::/run/sshd:/bin/false\n")
        self.publish(self.names)

    def publish(self, names):
        """Makes these names, and no others, resolve."""
        lines = [f"10.0.0.{self.names.index(name) + 1} {name}\n" for name in names]
        (self.folder / "names").write_text("127.0.0.1 localhost\n" + "".join(lines))

    def _add_node(self, index):
        node = RootNamespace(*self.launching.enter)
        self.nodes.append(node)
        self.launching.sh(
            f"ip link add cable{index} up master net type veth peer eth0 netns {node.pid}"
        )
        setup = (
            f"hostname node{index}; ip link set lo up; ip link set eth0 up;"
            f"ip addr add 10.0.0.{index + 1}/24 dev eth0; mount -t tmpfs none {self.folder}/home;"
            f"exec timeout {LIFETIME} $(command -v sshd) -D -f {self.folder}/sshd_config"
        )
        self._servers.append(subprocess.Popen([*node.enter, "sh", "-ec", setup]))

    def close(self):
        for namespace in [*self.nodes, self.launching]:
            namespace.close()
        for server in self._servers:
            server.wait()
