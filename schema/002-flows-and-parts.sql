-- Format 2. It rewrites no row, so a migration takes the same moment on a file of any size.

ALTER TABLE nodes ADD COLUMN slurm_name TEXT;
ALTER TABLE nodes ADD COLUMN job_rank INTEGER;
ALTER TABLE ports ADD COLUMN lid INTEGER;
ALTER TABLE ports ADD COLUMN lmc INTEGER;
ALTER TABLE steps ADD COLUMN pattern TEXT NOT NULL DEFAULT 'pairs';
ALTER TABLE cells ADD COLUMN flows BLOB; -- src/store/flows.h gives the layout
ALTER TABLE cells ADD COLUMN dst_rail INTEGER; -- NULL where it is the sender's

CREATE TABLE attachments (
    run      INTEGER NOT NULL,
    position INTEGER NOT NULL,
    node     INTEGER NOT NULL,
    rail     INTEGER, -- NULL where the file did not say which port it meant
    leaf     TEXT NOT NULL,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;

CREATE TABLE switches (
    run        INTEGER NOT NULL,
    switch     INTEGER NOT NULL,
    name       TEXT NOT NULL,
    access     TEXT NOT NULL,
    problem    TEXT,
    reads      INTEGER NOT NULL,
    failures   INTEGER NOT NULL,
    seconds    REAL NOT NULL, -- between reads, as planned
    first_read REAL,
    last_read  REAL,
    PRIMARY KEY (run, switch)
) WITHOUT ROWID;

CREATE TABLE switch_ports (
    run     INTEGER NOT NULL,
    port    INTEGER NOT NULL,
    switch  INTEGER NOT NULL,
    name    TEXT NOT NULL,    -- '' for the switch itself
    signals INTEGER NOT NULL, -- bit N is set where signal N could be read
    PRIMARY KEY (run, port)
) WITHOUT ROWID;

-- Sparse: a counter with no row did not move, and a level holds until its next row.
CREATE TABLE samples (
    run          INTEGER NOT NULL,
    at_ms        INTEGER NOT NULL, -- Unix milliseconds
    port         INTEGER NOT NULL,
    signal       INTEGER NOT NULL,
    number       INTEGER NOT NULL, -- the priority, queue or lane plus 1; 0 for none
    state        INTEGER NOT NULL, -- as in the view switch_samples
    value        NUMERIC NOT NULL,
    milliseconds INTEGER NOT NULL,
    PRIMARY KEY (run, at_ms, port, signal, number)
) WITHOUT ROWID;

CREATE TABLE switch_signals (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
INSERT INTO switch_signals VALUES
    (0, 'rx_bytes'), (1, 'tx_bytes'), (2, 'pause_rx_frames'), (3, 'pause_tx_frames'),
    (4, 'xmit_wait'), (5, 'ecn_marks'), (6, 'rx_discards'), (7, 'tx_discards'), (8, 'queue_drops'),
    (9, 'rx_errors'), (10, 'crc_errors'), (11, 'symbol_errors'), (12, 'fec_uncorrectable'),
    (13, 'link_flaps'), (14, 'queue_bytes'), (15, 'queue_peak_bytes'), (16, 'buffer_bytes'),
    (17, 'rx_dbm'), (18, 'tx_dbm'), (19, 'celsius'), (20, 'pre_fec_ber'), (21, 'link_up'),
    (22, 'link_gbps'), (23, 'answered');

-- Pruned runs whose rows are still being removed, a portion at a time.
CREATE TABLE removals (run INTEGER PRIMARY KEY);

-- What people have said of faults. A row holds the finding as it was, so that a worse one pages.
CREATE TABLE acks (
    id        INTEGER PRIMARY KEY,
    part      TEXT NOT NULL,    -- a node or a cable; '' for a finding about no part
    rail      INTEGER NOT NULL, -- -1 for none
    device    TEXT NOT NULL,
    list      TEXT NOT NULL,
    kind      TEXT NOT NULL,    -- '' retires the part
    direction TEXT NOT NULL,
    share     REAL NOT NULL,
    found_at  REAL NOT NULL,
    reason    TEXT NOT NULL,
    author    TEXT NOT NULL,
    made_at   REAL NOT NULL,
    until     REAL NOT NULL,
    UNIQUE (part, rail, device, kind)
);

DROP VIEW node_list;
CREATE VIEW node_list AS
SELECT run, name AS node, kubernetes_name, addresses, leaf, state, target, cause, detail, slurm_name
FROM nodes;

DROP VIEW port_list;
CREATE VIEW port_list AS
SELECT p.run, n.name AS node, p.rail, p.state, p.guid, p.device, p.number AS port, p.interface,
       p.pci, p.link_layer, p.address, p.subnet, p.link_gbps, p.mtu, p.cause, p.detail, p.lid, p.lmc
FROM ports p JOIN nodes n USING (run, node);

-- The released views hold pairs alone, whatever other patterns a run has.
DROP VIEW measurements;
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
CROSS JOIN statuses u ON u.id = c.status
WHERE t.pattern = 'pairs';

DROP VIEW pair_counters;
CREATE VIEW pair_counters AS
SELECT c.run, c.step, s.name AS src, d.name AS dst, c.rail,
       CASE k.node WHEN c.src THEN 'src' ELSE 'dst' END AS counted_at,
       g.name AS signal, nullif(k.priority, 0) - 1 AS priority, k.delta,
       k.milliseconds / 1e3 AS seconds
FROM steps t
CROSS JOIN cells c ON c.run = t.run AND c.step = t.step
CROSS JOIN counters k ON k.run = c.run AND k.last_step = c.step AND k.rail = c.rail
                     AND k.node IN (c.src, c.dst) AND k.earlier = 0 AND k.state = 0
CROSS JOIN nodes s ON s.run = c.run AND s.node = c.src
CROSS JOIN nodes d ON d.run = c.run AND d.node = c.dst
CROSS JOIN signals g ON g.id = k.signal
WHERE t.pattern = 'pairs';

CREATE VIEW pattern_edges AS
SELECT c.run, c.step, t.pattern, t.phase, t.attempt, t.pair_offset AS round, t.started_at,
       s.name AS src, c.rail AS src_rail, d.name AS dst, ifnull(c.dst_rail, c.rail) AS dst_rail,
       c.flags & 16 != 0 AS victim, u.name AS status, c.bytes * 8.0 / c.nanoseconds AS gbps,
       c.latency_ns / 1e3 AS latency_us, c.latency_p99_ns / 1e3 AS latency_p99_us, c.flow_label,
       c.error
FROM steps t
CROSS JOIN cells c ON c.run = t.run AND c.step = t.step
CROSS JOIN nodes s ON s.run = c.run AND s.node = c.src
CROSS JOIN nodes d ON d.run = c.run AND d.node = c.dst
CROSS JOIN statuses u ON u.id = c.status
WHERE t.pattern != 'pairs';

CREATE VIEW ring_edges AS
SELECT run, step, attempt, src, dst, src_rail AS rail, status, gbps, victim AS held,
       CASE round WHEN 0 THEN 'job' WHEN 5 THEN 'by-leaf' ELSE 'shuffled' END AS ring_order
FROM pattern_edges WHERE pattern = 'ring' AND phase = 'sweep';

CREATE VIEW incast_sums AS
SELECT run, step, dst, dst_rail AS rail, count(*) AS senders, sum(gbps) AS gbps,
       min(gbps) AS poorest_gbps
FROM pattern_edges WHERE pattern = 'incast' AND phase != 'baseline' AND NOT victim
GROUP BY run, step, dst, dst_rail HAVING count(*) > 1;

CREATE VIEW rail_crossings AS
SELECT run, src_rail, dst_rail, count(*) AS edges, count(*) - count(gbps) AS failed,
       avg(gbps) AS mean_gbps, max(gbps) AS best_gbps
FROM pattern_edges WHERE pattern = 'cross-rail' AND phase = 'sweep'
GROUP BY run, src_rail, dst_rail;

CREATE VIEW port_leaves AS
SELECT a.run, n.name AS node, a.rail, a.leaf FROM attachments a JOIN nodes n USING (run, node)
UNION ALL
SELECT run, name, NULL, leaf FROM nodes
WHERE leaf NOT NULL AND (run, node) NOT IN (SELECT run, node FROM attachments);

-- The released view lists sweeps and imports alone, so that its last row is still the newest of them.
DROP VIEW run_list;
CREATE VIEW run_list AS
SELECT id AS run, source, mode, finished, started_at, measured_at, version,
       node_count AS nodes, rail_count AS rails
FROM runs WHERE mode != 'watch';

CREATE VIEW watch_list AS
SELECT id AS run, source, finished, started_at, measured_at FROM runs WHERE mode = 'watch';

CREATE VIEW switch_list AS
SELECT run, name AS switch, access, reads, failures, problem, first_read, last_read FROM switches;

CREATE VIEW switch_port_signals AS
SELECT p.run, s.name AS switch, nullif(p.name, '') AS port, g.name AS signal
FROM switch_ports p JOIN switches s USING (run, switch) JOIN switch_signals g ON p.signals >> g.id & 1;

CREATE VIEW switch_samples AS
SELECT k.run, k.at_ms / 1e3 AS read_at, s.name AS switch, nullif(p.name, '') AS port,
       g.name AS signal, nullif(k.number, 0) - 1 AS number,
       CASE k.state WHEN 0 THEN 'read' WHEN 1 THEN 'wrapped' WHEN 2 THEN 'saturated'
            WHEN 3 THEN 'reset' WHEN 4 THEN 'absent' ELSE 'stale' END AS state,
       CASE WHEN k.state < 2 THEN k.value END AS value, nullif(k.milliseconds, 0) / 1e3 AS seconds
FROM samples k
JOIN switch_ports p USING (run, port)
JOIN switches s ON s.run = p.run AND s.switch = p.switch
JOIN switch_signals g ON g.id = k.signal;

-- The cabling that a run was given: switches, hosts or their cards, and both ends of each cable.
CREATE TABLE devices (
    run       INTEGER NOT NULL,
    device    INTEGER NOT NULL,
    name      TEXT NOT NULL,
    is_switch INTEGER NOT NULL,
    guid      INTEGER,
    exits     BLOB, -- InfiniBand's forwarding table: a port's number for each LID
    PRIMARY KEY (run, device)
);

CREATE TABLE plugs (
    run     INTEGER NOT NULL,
    cable   INTEGER NOT NULL,
    side    INTEGER NOT NULL,
    device  INTEGER NOT NULL,
    port    TEXT NOT NULL,
    address TEXT,
    guid    INTEGER,
    lid     INTEGER,
    lmc     INTEGER,
    gbps    REAL,
    lanes   INTEGER,
    PRIMARY KEY (run, cable, side)
) WITHOUT ROWID;

CREATE TABLE traces (
    run        INTEGER NOT NULL,
    step       INTEGER NOT NULL,
    rail       INTEGER NOT NULL,
    src        INTEGER NOT NULL,
    dst        INTEGER NOT NULL,
    flow_label INTEGER NOT NULL,
    flags      INTEGER NOT NULL, -- 1 its second hop answered twice, 2 and differently
    hops       TEXT NOT NULL,
    PRIMARY KEY (run, step, rail, src, dst, flow_label)
) WITHOUT ROWID;

CREATE VIEW cable_list AS
SELECT a.run, da.name AS a, a.port AS a_port, db.name AS b, b.port AS b_port,
       a.address AS a_address, b.address AS b_address, a.gbps,
       da.is_switch AND db.is_switch AS between_switches
FROM plugs a
JOIN plugs b ON b.run = a.run AND b.cable = a.cable AND b.side = 1
JOIN devices da ON da.run = a.run AND da.device = a.device
JOIN devices db ON db.run = b.run AND db.device = b.device
WHERE a.side = 0;

CREATE VIEW routes AS
SELECT t.run, t.step, s.name AS src, d.name AS dst, t.rail, t.flow_label, t.hops
FROM traces t
JOIN nodes s ON s.run = t.run AND s.node = t.src
JOIN nodes d ON d.run = t.run AND d.node = t.dst;

INSERT INTO signals VALUES (19, 'pcie_stalls'), (20, 'host_discards'), (21, 'module_faults');

-- The inside of each host. A row is a part, with the link that joins it to its parent.
CREATE TABLE host_tree (
    run              INTEGER NOT NULL,
    node             INTEGER NOT NULL,
    part             INTEGER NOT NULL,
    kind             TEXT NOT NULL,
    name             TEXT NOT NULL,
    parent           INTEGER,
    numa             INTEGER NOT NULL,
    model            INTEGER, -- the PCI vendor, then the device
    built_gts        REAL,
    built_lanes      INTEGER,
    trained_gts      REAL,
    trained_lanes    INTEGER,
    acs_redirect     TEXT,
    ats              TEXT,
    max_read_request INTEGER,
    iommu            TEXT,
    PRIMARY KEY (run, node, part)
) WITHOUT ROWID;

CREATE VIEW host_parts AS
SELECT t.run, n.name AS node, t.kind, t.name, p.name AS parent, t.numa, t.built_gts, t.built_lanes,
       t.trained_gts, t.trained_lanes, t.acs_redirect, t.ats, t.max_read_request, t.iommu
FROM host_tree t
JOIN nodes n ON n.run = t.run AND n.node = t.node
LEFT JOIN host_tree p ON p.run = t.run AND p.node = t.node AND p.part = t.parent;

-- A self-test's readings. Its run has one node, and `target` is a part of that node's tree.
CREATE TABLE loopback_readings (
    run         INTEGER NOT NULL,
    position    INTEGER NOT NULL,
    rail        INTEGER NOT NULL,
    target      INTEGER NOT NULL,
    status      INTEGER NOT NULL,
    bytes       INTEGER,
    nanoseconds INTEGER,
    latency_ns  INTEGER,
    cause       TEXT,
    error       TEXT,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;

CREATE VIEW loopbacks AS
SELECT l.run, n.name AS node, l.position, l.rail, t.kind, t.name AS target, u.name AS status,
       l.bytes * 8.0 / l.nanoseconds AS gbps, l.latency_ns / 1e3 AS latency_us, l.cause, l.error
FROM loopback_readings l
JOIN nodes n ON n.run = l.run
JOIN host_tree t ON t.run = l.run AND t.node = n.node AND t.part = l.target
JOIN statuses u ON u.id = l.status;
