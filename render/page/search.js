// One search for nodes, switches, cables and pairs, and a pair's details.

/** @typedef {{name: string, kind: string, address: Address}} Hit */

const MOST_HITS = 8;

/** @type {Hit[]} */
const findable = [
  ...data.nodes.map(({ name }) => ({ name, kind: "node", address: { node: name } })),
  ...switches.map(({ title, key }) => ({ name: title, kind: "switch", address: { switch: key } })),
  ...cables.flatMap(({ ends, key }) =>
    ends.map(({ owner, port }) => ({
      name: `${owner.name}:${port}`,
      kind: "cable",
      address: { cable: key },
    })),
  ),
];

/**
 * The exact name, then names that start so, then the rest.
 * @param {string} wanted @param {Hit[]} among
 */
function matches(wanted, among) {
  /** @param {Hit} hit */
  const rank = ({ name }) => {
    const text = name.toLowerCase();
    if (text === wanted) return 0;
    if (!text.startsWith(wanted)) return 3;
    return /[ .]/.test(text[wanted.length]) ? 1 : 2;
  };
  return among
    .filter(({ name }) => name.toLowerCase().includes(wanted))
    .sort((a, b) => rank(a) - rank(b));
}

/**
 * Two names, as "gpu1 gpu2" or "gpu1 -> gpu2".
 * @param {string} wanted @returns {Hit[]}
 */
function pairsMatching(wanted) {
  const words = wanted.split(/\s*(?:<?->|[→↔,\s])\s*/).filter(Boolean);
  if (words.length !== 2) return [];
  const nodes = findable.filter((hit) => hit.kind === "node");
  const [first] = matches(words[0], nodes);
  return matches(words[1], nodes)
    .filter((second) => first && second !== first)
    .map(({ name }) => ({
      name: `${first.name} ↔ ${name}`,
      kind: "pair",
      address: { node: first.name, peer: name },
    }));
}

function showSearch() {
  const box = /** @type {HTMLInputElement} */ (byId("search"));
  const list = byId("hits");
  const hits = () => {
    const wanted = box.value.trim().toLowerCase();
    return wanted ? [...matches(wanted, findable), ...pairsMatching(wanted)] : [];
  };
  const refresh = () => {
    const found = hits();
    const rows = found
      .slice(0, MOST_HITS)
      .map(({ name, kind, address }) =>
        element("li", "", linkTo(name, address), element("small", "", kind)),
      );
    const rest = found.length - rows.length;
    if (rest > 0) rows.push(element("li", "faint", `and ${countText(rest)} more`));
    list.replaceChildren(
      ...(found.length ? rows : [element("li", "faint", "Nothing of that name")]),
    );
    list.hidden = box.value.trim() === "";
  };
  box.addEventListener("input", refresh);
  box.addEventListener("click", refresh);
  addEventListener("click", (event) => {
    if (event.target !== box) list.hidden = true;
  });
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || hits().length === 0) return;
    event.preventDefault();
    list.hidden = true;
    goTo(hits()[0].address);
  });
}

/** @param {number} node @param {number} peer @returns {View} */
function pairView(node, peer) {
  const readings = portsOf(node).flatMap((port) =>
    port.readings.filter(({ src, dst }) => src === peer || dst === peer),
  );
  const whole = portsOf(node).every((port) => port.exact || portOf(peer, port.rail).exact);
  /** @param {Reading} reading */
  const cellsOf = (reading) => [
    readingTime(reading),
    rateText(reading.gbps),
    element("span", "", "from ", nodeLink(reading.src, reading.rail), ` rail ${reading.rail}`),
    latencyText(reading.latency),
    statusText(reading),
  ];
  const headings = ["Time (UTC)", "Rate", "Direction", "Latency", "Status"];
  const cut = "To stay small, this page has only flagged ports' readings; fabsweep export has all.";
  return {
    title: `${data.nodes[node].name} ↔ ${data.nodes[peer].name}`,
    about: "pair",
    parts: [
      ...[...new Set([node, peer].flatMap(faultsOfNode))].map(faultCard),
      element("p", "controls", nodeLink(node), nodeLink(peer)),
      readings.length ? element("div", "readings", table(headings, readings, cellsOf, 32)) : "",
      element("p", "faint", !whole ? cut : readings.length ? "" : "This pair was not tested."),
    ],
  };
}
