// A section's rows as a Markdown table.

const figure = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
const timing = ({ name, median, p99 }) => [name, `${figure(median)} (${figure(p99)})`];
const verdict = ({ target, met }) =>
  target === undefined ? "" : `${Number(target.toFixed(2))}${met ? "" : " **missed**"}`;

const TIMES = {
  head: ["Workload", "Measured", "ms (p99)", "Against", "ms (p99)", "Samples", "Ratio", "Target"],
  cells: (row) => [
    row.name,
    ...timing(row.subject),
    ...timing(row.baseline),
    row.subject.samples.length,
    row.ratio.toFixed(2),
    verdict(row),
  ],
};
const SIZES = {
  head: ["Memory", "PSS and page tables, MB", "Stock 0.148.0", "Target"],
  cells: (row) => [
    row.name,
    figure(row.megabytes),
    row.stock ? figure(row.stock) : "",
    verdict(row),
  ],
};
const PEAKS = {
  head: ["Process", "Peak RSS, MB", "Ten times as long", "Ratio", "Target"],
  cells: (row) => [
    row.name,
    figure(row.short),
    figure(row.long),
    row.ratio.toFixed(2),
    verdict(row),
  ],
};

export function table(section, rows) {
  const { head, cells } = "megabytes" in rows[0] ? SIZES : "long" in rows[0] ? PEAKS : TIMES;
  const lines = [head, head.map(() => "---"), ...rows.map(cells)];
  return `## ${section}\n\n${lines.map((line) => `| ${line.join(" | ")} |\n`).join("")}`;
}
