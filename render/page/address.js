// Every view has an address after the '#', so it survives a reload and works with Back.

/** @typedef {Record<string, string>} Address */
/** @typedef {{title: string, about: string, parts: Content[]}} View */

/** @param {Address} address */
function hashOf(address) {
  return `#${new URLSearchParams(address)}`;
}

/** @param {Address} address */
function goTo(address) {
  if (hashOf(address) !== (location.hash || "#")) history.pushState(null, "", hashOf(address));
  followAddress();
}

/** @param {string} text @param {Address} address */
function linkTo(text, address) {
  const link = element("a", "link", text);
  link.href = hashOf(address);
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    goTo(address);
  });
  return link;
}

/** @param {string} name */
function nodeNamed(name) {
  return data.nodes.findIndex((node) => node.name === name);
}

/** @param {Address} address @returns {View | undefined} */
function viewAt(address) {
  const [node, peer] = [nodeNamed(address.node), nodeNamed(address.peer)];
  if (node >= 0 && peer >= 0) return pairView(node, peer);
  if (node >= 0) return nodeView(node, portsOf(node)[Number(address.rail)] || worstPortOf(node));
  const device = switches.find((each) => each.key === address.switch);
  if (device) return switchView(device);
  const cable = cables.find((each) => each.key === address.cable);
  if (cable) return cableView(cable);
  const name = address.node || address.switch || address.cable || address.fault;
  if (!name || faults.some((fault) => fault.key === address.fault)) return undefined;
  return { title: name, about: "This report has nothing of that name.", parts: [] };
}

function detailsDialog() {
  return /** @type {HTMLDialogElement} */ (byId("details"));
}

/** @param {View} view */
function present(view) {
  const dialog = detailsDialog();
  const title = element("h2", "", view.title);
  title.id = "details-name";
  const close = button("Close", "", () => goTo({}));
  const heading = element("div", "", title, element("p", "faint", view.about));
  dialog.replaceChildren(element("div", "", heading, close), ...view.parts);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  close.focus();
}

function followAddress() {
  const address = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const view = viewAt(address);
  if (view) present(view);
  else detailsDialog().close();
  unfoldFault(address.fault);
}

function watchAddress() {
  addEventListener("popstate", followAddress);
  detailsDialog().addEventListener("cancel", () => goTo({}));
  followAddress();
}
