// Rows as an SVG bar chart of their ratios.

const WIDTH = 820;
const LEFT = 400;
const PLOT_WIDTH = 350;
const TOP = 60;
const ROW_HEIGHT = 22;
const COLOURS = ["#0072b2", "#e69f00", "#009e73"];

const escape = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

export function chart(rows) {
  const widest = Math.max(1, ...rows.map(({ ratio }) => ratio));
  const x = (ratio) => Math.round(LEFT + (ratio / widest) * PLOT_WIDTH);
  const subjects = [...new Set(rows.map(({ subject }) => subject.name))];
  const bottom = TOP + rows.length * ROW_HEIGHT;

  const bars = rows.flatMap(({ name, subject, baseline, ratio }, index) => {
    const y = TOP + index * ROW_HEIGHT;
    const colour = COLOURS[subjects.indexOf(subject.name) % COLOURS.length];
    return [
      name === rows[index - 1]?.name ? "" : `<text x="12" y="${y + 13}">${escape(name)}</text>`,
      `<text x="${LEFT - 8}" y="${y + 13}" text-anchor="end" fill="#555">${escape(subject.name)}</text>`,
      `<rect x="${LEFT}" y="${y}" width="${x(ratio) - LEFT}" height="16" fill="${colour}">`,
      `<title>${escape(`${subject.name} ÷ ${baseline.name}`)}</title></rect>`,
      `<text x="${WIDTH - 12}" y="${y + 13}" text-anchor="end">${ratio.toFixed(2)}</text>`,
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 12}" font-family="sans-serif" font-size="13">`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    `<text x="12" y="24" font-weight="bold">Median time ÷ the stock host's. Shorter is faster.</text>`,
    ...bars.filter(Boolean),
    `<path d="M${x(1)} ${TOP - 8}V${bottom}" stroke="#555" stroke-dasharray="4 3"/>`,
    `<text x="${x(1)}" y="${TOP - 12}" text-anchor="middle" fill="#555">stock</text>`,
    "</svg>\n",
  ].join("\n");
}
