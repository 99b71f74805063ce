// What colours the scatter. A colouring has `colour(place)`, `group(place)`, which is −1 if
// unknown, and a `legend` of [colour, text] and perhaps the label's value.

const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8e6bd6", "#a3a300"];
const GREY = "#8a8f99";
const ramp = (share) => `hsl(${265 - 215 * share} 70% ${42 + 10 * share}%)`;

function byAmount(amounts) {
  const sorted = sample.map((place) => amounts[place]).filter(Number.isFinite).sort((a, b) => a - b);
  const edges = [0, 1, 2, 3, 4, 5, 6].map((step) => sorted[Math.round((step / 6) * (sorted.length - 1))]);
  const starts = [...new Set(edges.slice(0, -1))].filter(Number.isFinite);
  const groups = amounts.map((amount) =>
    Number.isFinite(amount) ? Math.max(starts.findLastIndex((start) => start <= amount), 0) : -1,
  );
  const shade = (group) => (group < 0 ? GREY : ramp(group / Math.max(starts.length - 1, 1)));
  const legend = starts.map((start, group) => [shade(group), `from ${Number(start.toPrecision(6))}`]);
  if (groups.includes(-1)) legend.push([GREY, "no label"]);
  return { legend, group: (place) => groups[place], colour: (place) => shade(groups[place]) };
}

const hueAt = (rank) => PALETTE[rank] ?? `hsl(${(rank * 137.5) % 360} 60% 45%)`;

/** The chosen values get a colour each, or else the commonest do. */
function byLabel({ values, of }, chosenValues) {
  let coloured = chosenValues;
  if (!coloured.length) {
    if (values.length > PALETTE.length && values.every((value) => Number.isFinite(Number(value)))) {
      return byAmount(of.map((value) => Number(values[value])));
    }
    const counts = values.map(() => 0);
    for (const place of sample) if (of[place] >= 0) counts[of[place]] += 1;
    coloured = [...values.keys()].sort((a, b) => counts[b] - counts[a]).slice(0, PALETTE.length);
    coloured.sort((a, b) => a - b);
  }
  // Where every value has its own colour, it keeps that when it is chosen.
  const hue = (value) => hueAt(values.length > PALETTE.length ? coloured.indexOf(value) : value);
  const legend = coloured.map((value) => [hue(value), values[value], value]);
  const rest = [values.length > coloured.length && "other", of.includes(-1) && "no label"].filter(Boolean);
  if (rest.length) legend.push([GREY, rest.join(", or ")]);
  const isColoured = (place) => coloured.includes(of[place]);
  return {
    legend,
    isChosen: chosenValues.length ? isColoured : undefined,
    colour: (place) => (isColoured(place) ? hue(of[place]) : GREY),
    group(place) {
      if (isColoured(place)) return of[place];
      // Chosen values are to be told from all the others.
      return chosenValues.length && of[place] >= 0 ? values.length : -1;
    },
  };
}

const colourings = [
  ...labels.map((label) => ({ name: label.name, label, make: (chosenValues) => byLabel(label, chosenValues) })),
  { name: "nothing", make: () => ({ legend: [], colour: () => PALETTE[0] }) },
  ...(misfits ? [{ name: "the model's error", make: () => byAmount(misfits) }] : []),
];

/** The share of a code's variance that lies between the groups. */
function separation(code, group, places) {
  const sums = new Map();
  let [count, total, squares] = [0, 0, 0];
  for (const place of places) {
    const [key, value] = [group(place), valueOf(code, place)];
    if (key < 0) continue;
    const [size, sum] = sums.get(key) ?? [0, 0];
    sums.set(key, [size + 1, sum + value]);
    [count, total, squares] = [count + 1, total + value, squares + value ** 2];
  }
  const between = [...sums.values()].reduce((all, [size, sum]) => all + sum ** 2 / size, 0);
  const offset = total ** 2 / count;
  return code.step ? (between - offset) / (squares - offset) || 0 : 0;
}
