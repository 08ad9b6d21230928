// Unpacks what page_data.c and page_ports.c wrote. A node is known by its place in the order shown.
"use strict";

/**
 * @typedef {{low: number, high: number, logarithmic: boolean, unit: string, factor: number,
 *   ticks: number[], palette: string}} PackedScale
 * @typedef {{name: string, title: string, note: string, absence: string, sides: string[],
 *   byPort: boolean, span: number, rows: number, columns: number}} Shape
 * @typedef {Omit<PackedScale, "palette"> & {palette: number[]}} Scale
 * @typedef {Shape & {scale: Scale, tiles: number[]}} Heatmap Tiles are brief codes, or marks.
 * @typedef {{name: string, label: string, leaf: string, state: string, detail: string}} Host
 * @typedef {{node: number, rail: number, tx: number, rx: number, baseline: number,
 *   latency: number, cells: number, failed: number, signals: number, flags: number[], exact: boolean,
 *   facts: Map<string, string>, readings: Reading[], counters: Counter[]}} Port
 * @typedef {{src: number, dst: number, rail: number, step: number, gbps: number, slowest: number,
 *   latency: number, p99: number, status: number, flags: number, error: string}} Reading
 * @typedef {{signal: number, priority: number, state: number, first: number, last: number,
 *   delta: number, seconds: number}} Counter
 * @typedef {{start: number, seconds: number, phase: number}} Step
 * @typedef {object} Data
 * @property {number} rails
 * @property {boolean} judgedSpeed
 * @property {boolean} paired Whether the run has cells.
 * @property {Pattern | null} pattern
 * @property {PackedHosts} hosts
 * @property {PackedFault[]} faults
 * @property {PackedFabric} fabric
 * @property {PackedSignals} signals
 * @property {{phases: string[], statuses: string[], signals: string[], errors: string[]}} words
 * @property {{name: string, colour: number}[]} marks
 * @property {Host[]} nodes
 * @property {{scores: string, inventory: Record<string, Record<string, number[]>>}} ports
 * @property {(Shape & {scale: PackedScale, tiles: string})[]} maps
 * @property {string} steps
 * @property {{spans: number[], rows: string}} counters
 * @property {{width: number, counts: number[],
 *   rails: Record<"typical" | "line" | "median" | "between", number | null>[]}} histogram
 * @property {{exact: string, rows: string}} readings
 */

const Mark = { FAILED: 1, UNMEASURED: 2, DIAGONAL: 3, UNAVAILABLE: 4, PADDING: 5, LIMIT: 8 };
const Flag = { NONE: 0, SUSPECT: 1, STRAGGLER: 2 };
const FLAG_NAMES = ["", "suspect or set aside", "straggler"];
const SENDING = 0;
const RECEIVING = 1;
const SWEEP = 0;

/** The number behind a code of fs_pack_brief. @param {number} code */
function briefValue(code) {
  if (code <= Mark.LIMIT) return code === Mark.LIMIT ? 0 : NaN;
  return 2 ** ((code - 24576) / 1024);
}

class Reader {
  /** @param {string} base64 */
  constructor(base64) {
    this.bytes = atob(base64);
    this.at = 0;
    this.scratch = new DataView(new ArrayBuffer(4));
  }

  /** @param {number} size */
  integer(size) {
    let value = 0;
    for (let i = size - 1; i >= 0; i--) value = value * 256 + this.bytes.charCodeAt(this.at + i);
    this.at += size;
    return value;
  }

  float() {
    this.scratch.setUint32(0, this.integer(4));
    return this.scratch.getFloat32(0);
  }

  brief() {
    return briefValue(this.integer(2));
  }
}

/**
 * @template T
 * @param {string} base64
 * @param {(reader: Reader, index: number) => T} readOne
 */
function unpack(base64, readOne) {
  const reader = new Reader(base64);
  const items = [];
  while (reader.at < reader.bytes.length) items.push(readOne(reader, items.length));
  return items;
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");

/** @type {Step[]} */
const steps = unpack(data.steps, (r) => ({
  start: r.integer(6),
  seconds: r.brief(),
  phase: r.integer(1),
}));

/** @type {Heatmap[]} */
const heatmaps = data.maps.map((map) => ({
  ...map,
  scale: { ...map.scale, palette: unpack(map.scale.palette, (r) => r.integer(3)) },
  tiles: unpack(map.tiles, (r) => r.integer(2)),
}));

/** @type {Port[]} */
const ports = unpack(data.ports.scores, (r, index) => ({
  node: Math.floor(index / data.rails),
  rail: index % data.rails,
  tx: r.float(),
  rx: r.float(),
  baseline: r.float(),
  latency: r.brief(),
  cells: r.integer(4),
  failed: r.integer(4),
  signals: r.integer(4),
  flags: [r.integer(1), r.integer(1)],
  exact: false,
  facts: new Map(),
  readings: [],
  counters: [],
}));

/** @param {number} node @param {number} rail */
function portOf(node, rail) {
  return ports[node * data.rails + rail];
}

/** @param {number} node */
function portsOf(node) {
  return ports.slice(node * data.rails, (node + 1) * data.rails);
}

/** @param {Port} port */
function flagOf(port) {
  return Math.max(...port.flags);
}

/** The slower direction as a share of comparable ports; NaN if unknown. @param {Port} port */
function shareOf(port) {
  const rates = [port.tx, port.rx].filter(Number.isFinite);
  if (rates.length === 0) return port.failed ? 0 : NaN;
  return Math.min(...rates) / port.baseline;
}

/** Lower is worse. @param {Port} port */
function rankOf(port) {
  const share = shareOf(port);
  return (Number.isFinite(share) ? Math.min(share, 9) : flagOf(port) ? 0 : 9) - 10 * flagOf(port);
}

/** Reads a list that add_owner wrote. @param {number[]} list */
function ownersIn(list) {
  const owners = [];
  const nodes = data.nodes.length;
  for (const [at, entry] of list.entries())
    for (let port = entry < 0 ? list[at - 1] + 1 : entry; port <= Math.abs(entry); port++)
      owners.push(portOf(port % nodes, Math.floor(port / nodes)));
  return owners;
}

const inventory = Object.entries(data.ports.inventory).map(([name, values]) => ({
  name,
  values: Object.entries(values).map(([value, list]) => ({ value, owners: ownersIn(list) })),
}));

for (const { name, values } of inventory)
  for (const { value, owners } of values) for (const port of owners) port.facts.set(name, value);

unpack(data.readings.exact, (r, index) => (ports[index].exact = r.integer(1) === 1));

unpack(data.readings.rows, (r) => {
  const [src, dst, rail, step] = [r.integer(2), r.integer(2), r.integer(1), r.integer(4)];
  const [gbps, slowest, latency, p99] = [r.float(), r.brief(), r.brief(), r.brief()];
  const [both, error] = [r.integer(1), data.words.errors[r.integer(1)]];
  const [status, flags] = [both & 15, both >> 4];
  const reading = { src, dst, rail, step, gbps, slowest, latency, p99, status, flags, error };
  portOf(src, rail).readings.push(reading);
  portOf(dst, rail).readings.push(reading);
});

unpack(data.counters.rows, (r) => {
  const port = portOf(r.integer(2), r.integer(1));
  const [signal, both] = [r.integer(1), r.integer(1)];
  const [first, last, delta] = [r.integer(4), r.integer(4), r.integer(8)];
  const [priority, state, seconds] = [(both >> 4) - 1, both & 15, r.brief()];
  port.counters.push({ signal, priority, state, first, last, delta, seconds });
});
