"""Routes between the Soft-RoCE lab's rails, which are otherwise separate."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from lab.rig import NODES

# The third rail is a subnet on the second one's cables.
GUEST = (
    "sysctl -qw net.ipv4.conf.all.arp_ignore=1 && ip link add eth3 link eth2 up type macvlan &&"
    " rdma link add rxe2 type rxe netdev eth3 && ip address add 10.3.0.{host}/24 dev eth3 &&"
    " for r in 1 2 3; do ip route add 10.0.0.0/14 via 10.$r.0.254 dev eth$r metric $r; done"
)
GUEST_UNDO = (
    "rdma link delete rxe2; ip link delete eth3; ip route flush exact 10.0.0.0/14;"
    " sysctl -qw net.ipv4.conf.all.arp_ignore=0"
)
ROUTER = (
    "sysctl -qw net.ipv4.ip_forward={on}; ip address {verb} 10.1.0.254/24 dev net1;"
    " ip address {verb} 10.2.0.254/24 dev net2; ip address {verb} 10.3.0.254/24 dev net2;"
    " ip rule {verb} from 10.2.0.0/24 to 10.3.0.0/24 blackhole"
)


def on_all(lab, command, **options):
    with ThreadPoolExecutor(NODES) as pool:
        list(pool.map(lambda n: lab.on(n, command.format(host=n + 1), **options), range(NODES)))


@contextmanager
def three_routed_rails(lab):
    """Every two reach each other, but for rails 1 and 2."""
    try:
        lab("beside", "sh", "-ec", ROUTER.format(on=1, verb="add"))
        on_all(lab, GUEST)
        yield
    finally:
        on_all(lab, GUEST_UNDO, expect=None)
        lab("beside", "sh", "-c", ROUTER.format(on=0, verb="delete"), expect=None)
