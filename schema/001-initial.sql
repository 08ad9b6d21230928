-- Format 1. The views are the public interface (docs/schema.md); tables may change by migration.

CREATE TABLE runs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT, -- a pruned run's id is never used again
    source      TEXT NOT NULL,
    mode        TEXT NOT NULL,
    finished    INTEGER NOT NULL,
    started_at  REAL NOT NULL,
    measured_at REAL NOT NULL,
    version     TEXT NOT NULL,
    node_count  INTEGER NOT NULL,
    rail_count  INTEGER NOT NULL,
    writer      INTEGER NOT NULL -- a token that fences off a frozen writer once its run is resumed
);

CREATE TABLE settings (
    run   INTEGER NOT NULL,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, name)
) WITHOUT ROWID;

CREATE TABLE nodes (
    run             INTEGER NOT NULL,
    node            INTEGER NOT NULL,
    name            TEXT NOT NULL,
    kubernetes_name TEXT,
    addresses       TEXT,
    leaf            TEXT,
    state           TEXT NOT NULL,
    target          INTEGER NOT NULL,
    cause           TEXT,
    detail          TEXT,
    PRIMARY KEY (run, node)
) WITHOUT ROWID;

CREATE TABLE ports (
    run        INTEGER NOT NULL,
    node       INTEGER NOT NULL,
    rail       INTEGER NOT NULL,
    state      TEXT NOT NULL,
    guid       TEXT,
    device     TEXT,
    number     INTEGER,
    interface  TEXT,
    pci        TEXT,
    link_layer TEXT,
    address    TEXT,
    subnet     TEXT,
    link_gbps  REAL,
    mtu        INTEGER,
    signals    INTEGER NOT NULL, -- bit N is set where signal N could be read
    cause      TEXT,
    detail     TEXT,
    PRIMARY KEY (run, node, rail)
) WITHOUT ROWID;

CREATE TABLE facts (
    run   INTEGER NOT NULL,
    node  INTEGER NOT NULL,
    rail  INTEGER NOT NULL,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, node, rail, name)
) WITHOUT ROWID;

CREATE TABLE steps (
    run         INTEGER NOT NULL,
    step        INTEGER NOT NULL,
    phase       TEXT NOT NULL,
    attempt     INTEGER NOT NULL,
    pair_offset INTEGER NOT NULL,
    started_at  REAL NOT NULL,
    nanoseconds INTEGER NOT NULL,
    PRIMARY KEY (run, step)
) WITHOUT ROWID;

-- Cells and counters are keyed by step first, so that a commit only appends.
CREATE TABLE cells (
    run            INTEGER NOT NULL,
    step           INTEGER NOT NULL,
    rail           INTEGER NOT NULL,
    src            INTEGER NOT NULL,
    dst            INTEGER NOT NULL,
    status         INTEGER NOT NULL,
    flags          INTEGER NOT NULL, -- 1 one-way, 2 unsettled, 4 paced, 8 verified
    bytes          INTEGER,
    nanoseconds    INTEGER,
    slowest_kbps   INTEGER,
    latency_ns     INTEGER,
    latency_p99_ns INTEGER,
    flow_label     INTEGER,
    error          TEXT,
    PRIMARY KEY (run, step, rail, src, dst)
) WITHOUT ROWID;

-- Sparse: an available signal with no row did not move.
CREATE TABLE counters (
    run          INTEGER NOT NULL,
    last_step    INTEGER NOT NULL,
    rail         INTEGER NOT NULL,
    node         INTEGER NOT NULL,
    signal       INTEGER NOT NULL,
    priority     INTEGER NOT NULL, -- the priority plus 1; 0, which takes no space, for none
    earlier      INTEGER NOT NULL, -- steps before last_step that the delta also covers
    state        INTEGER NOT NULL, -- 0 counted, 1 saturated, 2 reset, 3 unreadable
    delta        INTEGER NOT NULL,
    milliseconds INTEGER NOT NULL,
    PRIMARY KEY (run, last_step, rail, node, signal, priority)
) WITHOUT ROWID;

CREATE TABLE statuses (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
INSERT INTO statuses VALUES
    (0, 'ok'), (1, 'corrupt'), (2, 'connect-failed'), (3, 'unreachable'), (4, 'stalled'),
    (5, 'failed'), (6, 'local-error');

CREATE TABLE signals (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
INSERT INTO signals VALUES
    (0, 'pause_rx_frames'), (1, 'pause_tx_frames'), (2, 'pause_rx_us'), (3, 'pause_tx_us'),
    (4, 'pause_storms'), (5, 'xmit_wait'), (6, 'ecn_marks'), (7, 'cnp_sent'), (8, 'cnp_handled'),
    (9, 'discards'), (10, 'retransmits'), (11, 'sequence_errors'), (12, 'crc_errors'),
    (13, 'symbol_errors'), (14, 'fec_corrected_bits'), (15, 'fec_corrected_blocks'),
    (16, 'fec_uncorrectable'), (17, 'link_flaps'), (18, 'pcie_errors');

CREATE VIEW run_list AS
SELECT id AS run, source, mode, finished, started_at, measured_at, version,
       node_count AS nodes, rail_count AS rails
FROM runs;

CREATE VIEW run_settings AS SELECT run, name, value FROM settings;

CREATE VIEW node_list AS
SELECT run, name AS node, kubernetes_name, addresses, leaf, state, target, cause, detail FROM nodes;

CREATE VIEW port_list AS
SELECT p.run, n.name AS node, p.rail, p.state, p.guid, p.device, p.number AS port, p.interface,
       p.pci, p.link_layer, p.address, p.subnet, p.link_gbps, p.mtu, p.cause, p.detail
FROM ports p JOIN nodes n USING (run, node);

CREATE VIEW port_facts AS
SELECT f.run, n.name AS node, f.rail, f.name, f.value FROM facts f JOIN nodes n USING (run, node);

CREATE VIEW port_signals AS
SELECT p.run, n.name AS node, p.rail, g.name AS signal
FROM ports p JOIN nodes n USING (run, node) JOIN signals g ON p.signals >> g.id & 1;

CREATE VIEW measurements AS
SELECT c.run, c.step, t.phase, t.attempt, t.started_at, s.name AS src, d.name AS dst, c.rail,
       u.name AS status, c.bytes * 8.0 / c.nanoseconds AS gbps, c.slowest_kbps / 1e6 AS slowest_gbps,
       c.latency_ns / 1e3 AS latency_us, c.latency_p99_ns / 1e3 AS latency_p99_us,
       c.bytes, c.nanoseconds / 1e9 AS seconds, c.flags & 1 != 0 AS one_way,
       c.flags & 2 != 0 AS unsettled, c.flags & 4 != 0 AS paced, c.flags & 8 != 0 AS verified,
       c.flow_label, c.error
FROM steps t
CROSS JOIN cells c ON c.run = t.run AND c.step = t.step
CROSS JOIN nodes s ON s.run = c.run AND s.node = c.src
CROSS JOIN nodes d ON d.run = c.run AND d.node = c.dst
CROSS JOIN statuses u ON u.id = c.status;

CREATE VIEW matrix AS
SELECT run, src, dst, rail, gbps, status, slowest_gbps, latency_us, latency_p99_us, attempt, step
FROM measurements WHERE phase = 'sweep';

CREATE VIEW port_counters AS
SELECT k.run, n.name AS node, k.rail, k.last_step - k.earlier AS first_step, k.last_step,
       g.name AS signal, nullif(k.priority, 0) - 1 AS priority,
       CASE k.state WHEN 0 THEN 'counted' WHEN 1 THEN 'saturated' WHEN 2 THEN 'reset'
            ELSE 'unreadable' END AS state,
       CASE k.state WHEN 0 THEN k.delta END AS delta, k.milliseconds / 1e3 AS seconds
FROM counters k JOIN nodes n USING (run, node) JOIN signals g ON g.id = k.signal;

CREATE VIEW pair_counters AS
SELECT c.run, c.step, s.name AS src, d.name AS dst, c.rail,
       CASE k.node WHEN c.src THEN 'src' ELSE 'dst' END AS counted_at,
       g.name AS signal, nullif(k.priority, 0) - 1 AS priority, k.delta,
       k.milliseconds / 1e3 AS seconds
FROM cells c
CROSS JOIN counters k ON k.run = c.run AND k.last_step = c.step AND k.rail = c.rail
                     AND k.node IN (c.src, c.dst) AND k.earlier = 0 AND k.state = 0
CROSS JOIN nodes s ON s.run = c.run AND s.node = c.src
CROSS JOIN nodes d ON d.run = c.run AND d.node = c.dst
CROSS JOIN signals g ON g.id = k.signal;

CREATE VIEW pfc AS
SELECT * FROM pair_counters WHERE signal GLOB 'pause_*' OR signal = 'xmit_wait';
