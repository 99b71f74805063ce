// Start

byId("close").onclick = closeDetail;
byId("more-like").onclick = () => goToSimilar(described);
addEventListener("keydown", (event) => event.key === "Escape" && closeDetail());

keepField(byId("search"), showCodes);
showCodes();
startScatter();

const inSimilar = () => [...byId("similar-pictures").querySelectorAll("img")].map((image) => image.alt);
byId("similar-actions").append(
  markAllButton("Mark all", inSimilar),
  sheetButton(byId("similar-pictures"), 16, "similar", () => `Most similar to ${byId("query-name").textContent}`),
);
byId("back-to-like").onclick = () => goToSimilar(-1);
showSimilar(names.indexOf(recall(`similar ${content.like?.name}`, null)));

if (content.worst.length) showWorstFits();
if (content.groups.length) showDuplicates();
showUnusable();
startMarks();
