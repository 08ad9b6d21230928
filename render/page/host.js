// The inside of a host: its PCIe tree, and a self-test's paths.

/**
 * @typedef {{title: string, name: string, parent: number, built: string, trained: string,
 *   acs: boolean}} HostPart
 * @typedef {{rail: number, target: number, gbps: number | null, corrupt: boolean,
 *   judged: boolean}} Loop
 * @typedef {{trees: Record<number, HostPart[] | undefined>, paths: Loop[]}} PackedHosts
 */

/** @param {number} node @param {HostPart} part @param {number} index */
function hostPartLine(node, part, index) {
  const blames = faults
    .filter((fault) => fault.node === node)
    .flatMap(({ inside, ambiguous }) =>
      inside
        .filter(([blamed]) => blamed === index)
        .map(
          ([, turn]) => `${turn ? "forwarding" : "link"} ${ambiguous ? "may be" : "is"} at fault`,
        ),
    );
  const users = portsOf(node)
    .filter(({ facts }) => facts.get("pci") === part.name)
    .map(({ facts, rail }) => `${facts.get("device") || ""} rail ${rail}`);
  const short = part.trained && part.built && part.trained !== part.built;
  const link = short
    ? `seen at ${part.trained}, built for ${part.built}`
    : part.trained || part.built;
  const about = [...users, link, part.acs ? "ACS redirects" : ""].filter(Boolean).join(" · ");
  return element(
    "p",
    blames.length ? "blamed" : "",
    part.title,
    element("small", "", ` ${about} `),
    element("span", "flag2", blames.join(", ")),
  );
}

/** @param {number} node @returns {Content[]} */
function hostTree(node) {
  const parts = data.hosts.trees[node];
  if (!parts) return [];
  if (parts.length === 0)
    return [element("p", "faint", "Its PCIe tree is left out; the host_parts view has it.")];
  const tree = element("ul", "tree");
  const lists = parts.map(() => element("ul"));
  parts.forEach((part, index) => {
    const item = element("li", "", hostPartLine(node, part, index), lists[index]);
    (lists[part.parent] || tree).append(item);
  });
  return [heading("PCIe tree", "each part with the link above it"), tree];
}

/** @param {Loop | undefined} path */
function loopCell(path) {
  if (!path || path.gbps === null) return "–";
  if (path.corrupt || path.gbps === 0)
    return element("span", "flag2", path.corrupt ? "corrupt" : "failed");
  return element("span", path.judged ? "" : "faint", rateText(path.gbps));
}

function showSelfTest() {
  const { trees, paths } = data.hosts;
  const parts = trees[0];
  if (!parts || paths.length === 0) return;
  const targets = [...new Set(paths.map((path) => path.target))];
  const cards = portsOf(0).map(({ facts, rail }) => facts.get("device") || `Rail ${rail}`);
  /** @param {number} target */
  const cellsOf = (target) => [
    parts[target].title,
    ...cards.map((_, rail) =>
      loopCell(paths.find((path) => path.target === target && path.rail === rail)),
    ),
  ];
  reveal("host").append(
    ...hostTree(0),
    heading("Paths", "each card's best rate; grey paths vary by design and are not judged"),
    element("div", "readings", table(["To", ...cards], targets, cellsOf)),
  );
}
