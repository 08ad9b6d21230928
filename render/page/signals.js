// What page_signals.c wrote of the switches' counters, and its charts over time.

/**
 * @typedef {{name: string, problem: string, reads: number, failures: number, first: number,
 *   last: number}} Watched
 * @typedef {{kinds: {name: string, level: boolean}[], start: number, end: number, length: number,
 *   watched: {switches: Watched[], ports: [number, string, number][]}, cut: boolean, rows: string,
 *   bins: string}} PackedSignals
 * @typedef {{owner: Watched, port: string, name: string, level: boolean, rank: number,
 *   spoilt: boolean, low: number, high: number, bins: number[]}} Series
 */

const signalBins = unpack(data.signals.bins, (r) => r.float());

/**
 * The most telling first.
 * @type {Series[]}
 */
const signalSeries = unpack(data.signals.rows, (r, index) => {
  const { watched, kinds, length } = data.signals;
  const [owner, port] = watched.ports[r.integer(3)];
  const [kind, number, both] = [kinds[r.integer(1)], r.integer(1) - 1, r.integer(1)];
  return {
    owner: watched.switches[owner],
    port,
    name: number < 0 ? kind.name : `${kind.name} ${number}`,
    level: kind.level,
    rank: both >> 1,
    spoilt: (both & 1) === 1,
    low: r.float(),
    high: r.float(),
    bins: signalBins.slice(index * length, (index + 1) * length),
  };
});

/** @param {Series} series */
function amountText({ level, low, high, spoilt }) {
  const range = [...new Set([low, high].filter(Number.isFinite).map(numberText))].join(" to ");
  if (level) return range || "unknown";
  return `${spoilt ? "at least " : ""}${range} in all`;
}

/** @param {Series} series */
function sourceText({ owner, port }) {
  return port ? `${owner.name} port ${port}` : owner.name;
}

/**
 * Strips over one time axis, with a line where a fault began.
 * @param {Series[]} list
 */
function signalsChart(list) {
  const { start, end, length } = data.signals;
  const pitch = 46;
  const { canvas, width, fill, write } = chart("Signals over time", list.length * pitch + 20);
  list.forEach((series, index) => {
    const bottom = (index + 1) * pitch;
    const peak = Math.max(...series.bins.filter(Number.isFinite), series.level ? -Infinity : 0);
    const floor = series.level ? series.low - (series.high - series.low) / 8 : 0;
    const amount = series.level ? amountText(series) : `up to ${numberText(peak)}/s`;
    write(`${sourceText(series)}: ${series.name}, ${amount}`, 0, bottom - 35, "left");
    fill("#f4f6f8", 0, bottom - 27, width, 27);
    series.bins.forEach((value, bin) => {
      const [from, to] = [bin, bin + 1].map((edge) => start + ((end - start) * edge) / length);
      const known = Number.isFinite(value) && to >= series.owner.first && from <= series.owner.last;
      const share = peak > floor ? (value - floor) / (peak - floor) : Number(series.level) / 2;
      const height = !known ? 27 : share > 0 ? Math.max(27 * share, 1) : 0;
      const [x, wide] = [(bin * width) / length, width / length + 0.5];
      fill(known ? "#2a6aa9" : "#d5cfe0", x, bottom - height, wide, height);
    });
    for (const { began } of faults.filter((fault) => fault.began > 0))
      fill("#c5221a", (width * (began - start)) / (end - start), bottom - 27, 1, 27);
  });
  const ticks = width < 600 ? 2 : 4;
  for (let tick = 0; tick <= ticks; tick++) {
    const text = timeText(1000 * (start + ((end - start) * tick) / ticks));
    const align = tick === 0 ? "left" : tick === ticks ? "right" : "center";
    const label = tick === 0 ? `${text.slice(0, 19)} UTC` : text.slice(11, 19);
    write(label, (width * tick) / ticks, list.length * pitch + 11, align);
  }
  return canvas;
}

/** @param {Series[]} list @returns {Content[]} */
function seriesParts(list) {
  const drawn = list.filter((series) => series.bins.length > 0).slice(0, 10);
  /** @param {Series} series */
  const cellsOf = (series) => {
    const device = switches.find((each) => each.name === series.owner.name);
    const source = sourceText(series);
    return [
      device ? linkTo(source, { switch: device.key }) : source,
      series.name,
      amountText(series),
    ];
  };
  const key = "Lilac was not read. A red line is where a fault began.";
  const cut = data.signals.cut ? " Quiet series were left out to keep this page small." : "";
  return [
    ...(drawn.length ? [signalsChart(drawn)] : []),
    element(
      "p",
      "faint",
      `${drawn.length} of ${countText(list.length)} series are drawn. ${key}${cut}`,
    ),
    table(["Port", "Signal", "Amount"], list, cellsOf, 8),
  ];
}

/**
 * Of one port, or of the whole switch.
 * @param {string} name @param {string} [port] @returns {Content[]}
 */
function switchCounters(name, port) {
  const { watched, kinds, cut } = data.signals;
  const index = watched.switches.findIndex((each) => each.name === name);
  const given = watched.ports
    .filter(([owner, own]) => owner === index && (port === undefined || own === port))
    .reduce((mask, [, , signals]) => mask | signals, 0);
  const owner = watched.switches[index];
  const problem =
    owner && owner.failures > 0 ? ` ${owner.failures} reads failed: ${owner.problem}` : "";
  if (given === 0) return [element("p", "faint", `Not read in this run.${problem}`)];
  const own = signalSeries.filter(
    (series) => series.owner === owner && (port === undefined || series.port === port),
  );
  const names = kinds.filter((_, signal) => (given >> signal) & 1).map((kind) => kind.name);
  return [
    ...(own.length
      ? seriesParts(own)
      : [cut ? "Left out to keep this page small." : "No counter moved."]),
    element("p", "faint", `Read: ${names.join(", ")}. The others are unavailable.${problem}`),
  ];
}

function showSignals() {
  if (signalSeries.length > 0) reveal("signals").append(...seriesParts(signalSeries));
}
