// Brings the page to life. Without this, it still shows the verdict, one picture and the settings.

function linkFindings() {
  for (const name of document.querySelectorAll("#verdict .name")) {
    const { node, rail } = /** @type {HTMLElement} */ (name.closest("article")).dataset;
    name.replaceChildren(nodeLink(Number(node), Number(rail) < 0 ? undefined : Number(rail)));
  }
}

if (ports.length > 0) {
  for (const part of document.querySelectorAll(".scripted")) part.removeAttribute("hidden");
  linkFindings();
  showHeatmaps();
  showRanking();
  showDistribution();
  showInventory();
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
