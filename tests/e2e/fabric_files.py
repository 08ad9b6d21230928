"""A small InfiniBand fat tree, as ibnetdiscover and dump_fts print it, and as a cable table."""

LEAVES, SPINES, HOSTS_A_LEAF = 3, 2, 4
HOSTS = [f"node{number}" for number in range(LEAVES * HOSTS_A_LEAF)]


def identity(name):
    number = int(name.lstrip("abcdefghijklmnopqrstuvwxyz"))
    return {"n": 0x100000 + 2 * number, "l": 0x200000 + number, "s": 0x300000 + number}[name[0]]


def lid(host):
    return 10 + HOSTS.index(host)


def cables():
    for number, host in enumerate(HOSTS):
        yield host, 1, f"leaf{number // HOSTS_A_LEAF}", number % HOSTS_A_LEAF + 1
    for leaf in range(LEAVES):
        for spine in range(SPINES):
            yield f"leaf{leaf}", HOSTS_A_LEAF + spine + 1, f"spine{spine}", leaf + 1


def devices():
    return sorted({name for a, _, b, _ in cables() for name in (a, b)}, key=identity, reverse=True)


def node_text(name):
    return f'"{"H" if name in HOSTS else "S"}-{identity(name):016x}"'


def port_text(name, port):
    return f"[{port}]({identity(name) + 1:x}) " if name in HOSTS else f"[{port}]"


def description(name):
    return f'"{name} mlx5_0"' if name in HOSTS else f'"{name}"'


def ibnetdiscover(speeds=None):
    """`speeds` maps a cable's lower end, as (device, port), to a text like 1xHDR."""
    lines = ["#", "# Topology file: generated on Mon Jan  5 10:00:00 2026", "#"]
    for name in devices():
        kind = "Ca\t1" if name in HOSTS else "Switch\t8"
        lines += ["", "vendid=0x2c9", f"{kind} {node_text(name)}\t\t# {description(name)}"]
        for cable in cables():
            speed = (speeds or {}).get(cable[:2], "4xHDR")
            for near, port, far, far_port in (cable, cable[2:] + cable[:2]):
                own = f"lid {lid(near)} lmc 0 " if near in HOSTS else ""
                if near == name:
                    lines.append(
                        f"{port_text(near, port)}\t{node_text(far)}{port_text(far, far_port)}\t\t"
                        f"# {own}{description(far)} lid {lid(far) if far in HOSTS else 1} {speed}"
                    )
    return "\n".join(lines) + "\n"


def exit_port(switch, host):
    leaf, place = divmod(HOSTS.index(host), HOSTS_A_LEAF)
    if switch.startswith("spine"):
        return leaf + 1
    return place + 1 if switch == f"leaf{leaf}" else HOSTS_A_LEAF + 1 + place % SPINES


def dump_fts(exit_port=exit_port, lid=lid):
    lines = []
    for name in [name for name in devices() if name not in HOSTS]:
        lines += [
            f"Unicast lids [0x0-0x15] of switch Lid 1 guid 0x{identity(name):016x} ({name}):",
            "  Lid  Out   Destination",
            "       Port     Info ",
        ]
        lines += [
            f"0x{lid(host):04x} {exit_port(name, host):03} : (Channel Adapter portguid "
            f"0x{identity(host) + 1:016x}: '{host} mlx5_0')"
            for host in HOSTS
        ]
        lines.append(f"{len(HOSTS)} valid lids dumped ")
    return "\n".join(lines) + "\n"


def table():
    rows = [(a, "mlx5_0" if a in HOSTS else port, b, far) for a, port, b, far in cables()]
    return "a,a_port,b,b_port\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def save(folder, *texts):
    paths = [folder / f"fabric-{number}" for number in range(len(texts))]
    for path, text in zip(paths, texts):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return paths
