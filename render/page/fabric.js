// Switches and cables: what page_fabric.c wrote, the picture's pointer, and their details.

/**
 * @typedef {[number, number, number, number]} Box
 * @typedef {{name: string, rail: number, tier: number, flag: number, box: Box}} PackedSwitch
 * @typedef {[number, string, boolean]} PackedEnd Its switch, its port, and if that is an address.
 * @typedef {{width: number, looks: string[], switches: (PackedSwitch | null)[],
 *   cables: ([PackedEnd, PackedEnd, number, Box] | null)[], rates: string,
 *   plugs: ([number, string] | null)[], flows: {rows: string, counts: string}}} PackedFabric
 * @typedef {PackedSwitch & {index: number, key: string, title: string, hosts: Port[],
 *   cables: Cable[]}} Switch
 * @typedef {{owner: Switch, port: string, title: string, gbps: number}} End
 * @typedef {{index: number, key: string, title: string, ends: End[], look: number, box: Box,
 *   baseline: number}} Cable
 * @typedef {{way: number, src: number, dst: number, rail: number, step: number, gbps: number,
 *   status: number}} Flow
 */

const Look = { SOUND: 0, UNTESTED: 1, SUSPECT: 2 };
const SWITCH_STATES = ["no finding", "has a bad cable or uplinks", "at fault"];

/** @type {Switch[]} */
const switches = data.fabric.switches.flatMap((packed, index) => {
  if (!packed) return [];
  const { name, rail } = packed;
  const [key, title] = rail < 0 ? [name, name] : [`${name}/rail${rail}`, `${name} rail ${rail}`];
  return [{ ...packed, index, key, title, hosts: [], cables: [] }];
});
const switchesByIndex = new Map(switches.map((each) => [each.index, each]));

/** @param {number} index */
function switchAt(index) {
  return /** @type {Switch} */ (switchesByIndex.get(index));
}

const cableRates = unpack(data.fabric.rates, (r) => [r.float(), r.float(), r.float()]);

/** @type {Cable[]} */
const cables = data.fabric.cables.flatMap((packed, index) => {
  if (!packed) return [];
  const [a, b, look, box] = packed;
  const ends = [a, b].map(([device, port, isAddress], end) => {
    const owner = switchAt(device);
    const title = isAddress ? port : port ? `${owner.name} port ${port}` : owner.name;
    return { owner, port, title, gbps: cableRates[index][end] };
  });
  const key = `${ends[0].owner.name}:${a[2] || !a[1] ? `${a[1]}:${ends[1].title}` : a[1]}`;
  const title = `${ends[0].title} ↔ ${ends[1].title}`;
  return [{ index, key, title, ends, look, box, baseline: cableRates[index][2] }];
});
const cablesByIndex = new Map(cables.map((each) => [each.index, each]));

/** @param {number} index */
function cableAt(index) {
  return /** @type {Cable} */ (cablesByIndex.get(index));
}

/**
 * Where a host's port is plugged in.
 * @param {Port} port
 */
function plugOf(port) {
  const plug = data.fabric.plugs[port.node * data.rails + port.rail];
  return plug && { owner: switchAt(plug[0]), port: plug[1] };
}

for (const cable of cables) for (const { owner } of cable.ends) owner.cables.push(cable);
for (const port of ports) {
  const plug = plugOf(port);
  if (plug) plug.owner.hosts.push(port);
}

/** @type {Flow[]} */
const flows = unpack(data.fabric.flows.rows, (r) => ({
  way: r.integer(3),
  src: r.integer(2),
  dst: r.integer(2),
  rail: r.integer(1),
  step: r.integer(4),
  gbps: r.float(),
  status: r.integer(1),
}));
const flowCounts = unpack(data.fabric.flows.counts, (r) => r.integer(4));

/** @param {Switch} device */
function switchLink(device) {
  return linkTo(device.title, { switch: device.key });
}

/** @param {Cable} cable */
function cableLink(cable) {
  return linkTo(cable.title, { cable: cable.key });
}

/** @param {Cable} cable */
function lookCell({ look }) {
  const flag = Math.min(Math.max(look - Look.UNTESTED, 0), Flag.STRAGGLER);
  return element("span", `flag${flag}`, data.fabric.looks[look]);
}

/** @param {Cable[]} list */
function cablesTable(list) {
  const headings = ["Cable", "State", "Carried →", "Carried ←", "Like cables"];
  /** @param {Cable} cable */
  const cellsOf = (cable) => [
    cableLink(cable),
    lookCell(cable),
    ...cable.ends.map((end) => rateText(end.gbps)),
    rateText(cable.baseline),
  ];
  return table(
    headings,
    [...list].sort((a, b) => b.look - a.look),
    cellsOf,
    8,
  );
}

/** @param {Cable[]} list @returns {Content[]} */
function flowsOver(list) {
  const wanted = new Set(list.map((cable) => cable.index));
  const kept = flows.filter((flow) => wanted.has(flow.way >> 1));
  const total = list.reduce(
    (sum, { index }) => sum + flowCounts[2 * index] + flowCounts[2 * index + 1],
    0,
  );
  if (kept.length === 0)
    return [heading("Flows"), element("p", "faint", "No single flow is known to have crossed.")];
  /** @param {number} node @param {number} rail */
  const host = (node, rail) => (data.nodes[node] ? nodeLink(node, rail) : "another node");
  /** @param {Flow} flow */
  const cellsOf = ({ way, src, dst, rail, step, gbps, status }) => {
    const { ends } = cableAt(way >> 1);
    return [
      timeCell(steps[step].start),
      rateText(gbps),
      element("span", "", host(src, rail), " → ", host(dst, rail)),
      status === 0 ? "" : data.words.statuses[status],
      `${ends[way & 1].title} → ${ends[1 - (way & 1)].title}`,
    ];
  };
  const cut = kept.length < total ? `, ${kept.length} of ${countText(total)}` : "";
  const headings = ["Time (UTC)", "Rate", "Flow", "Failure", "Across"];
  return [
    heading("Flows", `slowest first${cut}; some shared a cable on purpose`),
    element("div", "readings", table(headings, kept, cellsOf, 8)),
  ];
}

/** @param {Cable} cable @returns {View} */
function cableView(cable) {
  /** @param {End} end */
  const cellsOf = (end) => [
    switchLink(end.owner),
    end.port,
    rateText(end.gbps),
    rateText(cable.baseline),
  ];
  return {
    title: cable.title,
    about: `cable · ${data.fabric.looks[cable.look]}`,
    parts: [
      ...faults.filter((fault) => fault.cables.includes(cable.index)).map(faultCard),
      table(["Switch", "Port", "The most it sent", "Like cables"], cable.ends, cellsOf),
      ...flowsOver([cable]),
      ...cable.ends.flatMap((end) => [
        heading(`Counters of ${end.title}`),
        ...switchCounters(end.owner.name, end.port),
      ]),
    ],
  };
}

/** @param {Switch} device */
function hostsTable(device) {
  /** @param {Port} port */
  const cellsOf = (port) => [
    nodeLink(port.node, port.rail, `${data.nodes[port.node].name} rail ${port.rail}`),
    (plugOf(port) || { port: "" }).port,
    standingCell(port),
    rateText(port.tx),
    rateText(port.rx),
  ];
  const hosts = [...device.hosts].sort((a, b) => rankOf(a) - rankOf(b));
  return table(["Host port", "Switch port", "State", "Sends", "Receives"], hosts, cellsOf, 12);
}

/** @param {Switch} device */
function tierName({ tier }) {
  return ["switch", "leaf", "spine", "core"][tier] || `tier ${tier}`;
}

/** @param {Switch} device @returns {View} */
function switchView(device) {
  const own = new Set(device.cables.map((cable) => cable.index));
  const concerning = faults.filter(
    (fault) => fault.switch === device.index || fault.cables.some((index) => own.has(index)),
  );
  return {
    title: device.title,
    about: `${tierName(device)} · ${SWITCH_STATES[device.flag]}`,
    parts: [
      ...concerning.map(faultCard),
      ...(own.size ? [heading("Cables", "worst first"), cablesTable(device.cables)] : []),
      ...(device.hosts.length ? [heading("Hosts", "worst first"), hostsTable(device)] : []),
      ...(own.size ? flowsOver(device.cables) : []),
      heading("Counters"),
      ...switchCounters(device.name),
    ],
  };
}

/** @param {HTMLElement} picture */
function addFabricPointer(picture) {
  const worstFirst = [...cables].sort((a, b) => b.look - a.look);
  /** @param {MouseEvent} event */
  const partAt = (event) => {
    const { left, top, width } = picture.getBoundingClientRect();
    const scale = data.fabric.width / width;
    const [x, y] = [(event.clientX - left) * scale, (event.clientY - top) * scale];
    /** @param {{box: Box}} part */
    const holds = ({ box }) =>
      x >= box[0] && x <= box[0] + box[2] + 1 && y >= box[1] && y <= box[1] + box[3] + 1;
    return { device: switches.find(holds), cable: worstFirst.find(holds) };
  };
  picture.addEventListener("mousemove", (event) => {
    const { device, cable } = partAt(event);
    const lines = device
      ? [device.title, `${tierName(device)}, ${SWITCH_STATES[device.flag]}`]
      : [];
    if (cable) {
      const rates = cable.ends.map((end) => rateText(end.gbps));
      lines.push(cable.title, data.fabric.looks[cable.look], `→ ${rates[0]}, ← ${rates[1]}`);
    }
    picture.style.cursor = lines.length ? "pointer" : "";
    showTip(lines, new DOMRect(event.clientX, event.clientY));
  });
  picture.addEventListener("mouseleave", () => (byId("tip").hidden = true));
  picture.addEventListener("click", (event) => {
    const { device, cable } = partAt(event);
    byId("tip").hidden = true;
    if (device) goTo({ switch: device.key });
    else if (cable) goTo({ cable: cable.key });
  });
}

function showFabric() {
  if (switches.length === 0) return;
  addFabricPointer(byId("fabric-picture"));
  /** @param {Switch} device */
  const cellsOf = (device) => [
    switchLink(device),
    tierName(device),
    element("span", `flag${device.flag}`, SWITCH_STATES[device.flag]),
  ];
  const worstFirst = [...switches].sort((a, b) => b.flag - a.flag);
  const lists = [table(["Switch", "Tier", "State"], worstFirst, cellsOf, 8)];
  if (cables.length > 0) lists.push(cablesTable(cables));
  byId("fabric").append(element("div", "beside", ...lists));
}
