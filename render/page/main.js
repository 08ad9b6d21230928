// Brings the page to life. Without this, it still shows the verdict, two pictures and the settings.

function showContents() {
  for (const section of document.querySelectorAll("main > section:not([hidden])")) {
    const title = section.querySelector("h2")?.firstChild?.textContent ?? "";
    const link = element("a", "link", title.trim());
    link.href = `#${section.id}`;
    document.querySelector("nav")?.append(link);
  }
}

for (const part of document.querySelectorAll(".scripted")) part.removeAttribute("hidden");
showWork();
showPattern();
showSelfTest();
byId("fabric").hidden = data.hosts.paths.length > 0;
showFabric();
showSignals();
byId("heatmaps").hidden = !data.paired;
if (data.paired) {
  showHeatmaps();
  showDistribution();
}
if (ports.length > 0) {
  showRanking();
  showInventory();
}
showSearch();
showContents();
watchAddress();

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
