// The page: the variants side by side, and then one of them over time.
"use strict";

const { heading, runs } = JSON.parse(document.getElementById("data").textContent);
const TIME = "fabric time (µs)";

function addTable(parent) {
  const rowOf = (cells, index) => (cells.length === 1
    ? html("tr", { class: "heading" }, html("th", { colspan: runs.length + 1 }, cells[0]))
    : html("tr", {}, cells.map((cell) => html(index === 0 ? "th" : "td", {}, cell))));
  parent.append(html("div", { class: "scroll" }, html("table", {}, heading.table.map(rowOf))));
}

function timeParts() {
  const names = ["ideal", "paused", "rate-limited", "retransmitting", "waiting for a peer", "skipped"];
  const colours = ["#bbbbbb", PALETTE[5], PALETTE[1], PALETTE[3], PALETTE[0], PALETTE[2]];
  const bars = runs.flatMap((run) => run.jobs.filter((job) => job.parts).map((job) => ({ name: `${job.name}, ${run.variant}`, parts: job.parts })));
  const most = largest(bars.map((bar) => bar.parts.reduce((sum, part) => sum + part))) || 1;
  const toX = (time) => 220 + (time / most) * 840;
  const bottom = 8 + 24 * bars.length;
  const rows = bars.map((bar, row) => {
    let start = 0;
    return [label(212, 22 + 24 * row, shortened(bar.name, 32), "end"), bar.parts.map((part, i) =>
      svg("rect", { x: toX((start += part) - part), y: 8 + 24 * row, width: toX(part) - 220, height: 19, fill: colours[i] },
        svg("title", {}, `${names[i]}: ${brief(part)} µs`)))];
  });
  return drawing(1100, bottom + 62, rows, ticksOf(0, most).map((time) => label(toX(time), bottom + 12, brief(time), "middle")),
    label(640, bottom + 30, "time (µs)", "middle"),
    names.slice(0, largest(bars.map((bar) => bar.parts.length))).map((name, i) => [svg("rect", { x: 220 + 140 * i, y: bottom + 42, width: 12, height: 12, fill: colours[i] }), label(237 + 140 * i, bottom + 52, name)]));
}

function addCdfs(parent, { title, file, key, xLabel, yLabel }) {
  const names = [...new Set(runs.flatMap((run) => run.jobs.filter((job) => job[key]?.length > 0).map((job) => job.name)))];
  const make = (name) => {
    const all = runs.flatMap((run, index) => run.jobs.filter((job) => job.name === name && job[key] && (job.cut_off || job[key].length > 0))
      .map((job) => ({ name: job.cut_off ? `${run.variant} (cut off)` : run.variant, ...styleOf(index), points: job[key] })));
    const curves = all.filter((curve) => curve.points.length > 0);
    const [low, high] = [Math.min(...curves.map((curve) => curve.points[0][0])), largest(curves.map((curve) => curve.points.at(-1)[0]))];
    for (const curve of curves) curve.points = [[low * 0.95, 0], ...curve.points, [high * 1.05, curve.points.at(-1)[1]]];
    return { xLabel, yLabel, steps: true, logX: low > 0 && high > 30 * low, range: [0, 102], series: curves, key: all };
  };
  if (names.length > 0) addChart(parent, title, file, names.map((name) => ({ name, make: () => make(name) })));
}

function topologyPicture({ nodes, links }, column) {
  const top = largest(nodes.map((node) => node[1]));
  const tiers = Array.from({ length: top + 1 }, (_, tier) => nodes.filter((node) => node[1] === tier));
  const places = new Map(tiers.flatMap((tier) => tier.map((node, i) => [node, [30 + (1040 * (i + 0.5)) / tier.length, 30 + 120 * (top - node[1])]])));
  const most = column === 2 ? 100 : largest(links.map((link) => link[3])) || 1;
  const lines = [...links].sort((one, other) => one[column] - other[column]).map((link) => {
    const [[x1, y1], [x2, y2]] = [places.get(nodes[link[0]]), places.get(nodes[link[1]])];
    const course = y1 === y2 ? `Q${(x1 + x2) / 2} ${y1 - 40} ${x2} ${y2}` : `L${x2} ${y2}`;
    return svg("path", { d: `M${x1} ${y1}${course}`, fill: "none", stroke: shade(link[column] / most), "stroke-width": links.length > 300 ? 0.8 : 3 },
      svg("title", {}, `${nodes[link[0]][0]} – ${nodes[link[1]][0]}: ${brief(link[2])}% busy, ${brief(link[3])} µs paused`));
  });
  const marks = tiers.map((tier, level) => tier.map((node, i) => {
    const [x, y] = places.get(node);
    const size = Math.min(level === 0 ? 10 : 16, 800 / tier.length);
    return [svg("rect", { x: x - size / 2, y: y - size / 2, width: size, height: size, rx: level === 0 ? size : 1, fill: "#444" }, svg("title", {}, node[0])),
      i % Math.ceil(tier.length / 16) === 0 &&
        label(x, y + (level === 0 ? 20 : -13), shortened(node[0], 14), "middle", { stroke: "#fff", "stroke-width": 3, "paint-order": "stroke" })];
  }));
  const y = 70 + 120 * top;
  const scale = Array.from({ length: 50 }, (_, i) => svg("rect", { x: 450 + 4 * i, y, width: 4.5, height: 10, fill: shade(i / 49) }));
  return drawing(1100, y + 18, lines, marks, scale, label(444, y + 10, "0", "end"),
    label(658, y + 10, column === 2 ? "100% of the run busy, the busier way" : `${brief(most)} µs paused`));
}

function addTopology(parent, topology) {
  let column = 2;
  const show = (index) => body.replaceChildren(topologyPicture(topology, (column = 2 + index)));
  const body = addFigure(parent, "Topology", "ports.csv", () => topologyPicture(topology, column), addChoice(["load", "pause time"], show));
  show(0);
  if (topology.total > topology.links.length) parent.append(html("p", { class: "note" }, `These are the busiest ${topology.links.length} of ${topology.total} links.`));
}

function queuePlot(queues, end) {
  const seriesOf = (queue, index) => ({
    name: queue.name, ...styleOf(index),
    points: [...queue.peaks.map((peak, i) => [i * queue.period, peak / 1e3]), [queue.peaks.length * queue.period, 0]],
  });
  const limits = [["ECN kmin", "kmin", "#000000", [2, 3]], ["ECN kmax", "kmax", "#000000", [8, 4]], ["PFC (about)", "pfc", "#d55e00", [10, 3, 2, 3]]]
    .filter(([, key]) => key in queues[0])
    .map(([name, key, colour, dash]) => ({ name: `${name}: ${brief(queues[0][key] / 1e3)} KB`, colour, dash, points: [0, end].map((x) => [x, queues[0][key] / 1e3]) }));
  // The next threshold up shows if it is near, but one far above must not flatten the queue.
  const peak = largest(queues.flatMap((queue) => queue.peaks)) / 1e3;
  const top = largest([peak, ...limits.map((limit) => limit.points[0][1]).filter((limit) => limit < 4 * peak)]);
  const lines = queues.map(seriesOf);
  return {
    xLabel: TIME, yLabel: "peak queue (KB)", steps: true, range: [0, 1.08 * top || 1], key: [...lines, ...limits],
    series: [...lines, ...limits.filter((limit) => limit.points[0][1] <= top)],
  };
}

function spanPlot(lanes, colours) {
  const rows = new Map();
  const kinds = Object.keys(colours).filter((kind) => lanes.some((lane) => lane.kind === kind && lane.spans.length > 0));
  lanes.forEach((lane, index) => {
    const key = lane.kind === "paused" ? index : lane.name;
    if (!rows.has(key)) rows.set(key, { name: lane.name, lanes: [] });
    if (kinds.includes(lane.kind)) rows.get(key).lanes.push({ spans: lane.spans, colour: colours[lane.kind] });
  });
  return { xLabel: TIME, rows: [...rows.values()], key: kinds.map((kind) => ({ name: kind, colour: colours[kind] })) };
}

const UNITS = {
  sent_gbps: "sent (Gb/s)", goodput_gbps: "acknowledged (Gb/s)", allowed_gbps: "allowed (Gb/s)", window_bytes: "window (B)",
};

function flowPlots(flows, names) {
  // A flow that had no work for a while has no line there.
  const withBreaks = (points, period) => points.flatMap((point, i) =>
    (i > 0 && point[0] - points[i - 1][0] > 1.5 * period ? [[points[i - 1][0] + period / 2, NaN], point] : [point]));
  return names.map((name) => ({
    name: UNITS[name] ?? name,
    make: () => ({
      xLabel: TIME, yLabel: UNITS[name] ?? name.replace(/[^\w. -]/g, ""),
      series: flows.map((flow, index) => ({ name: flow.name, ...styleOf(index), points: withBreaks(flow.variables[name] ?? [], flow.period) })),
    }),
  }));
}

function nodePlots(nodes) {
  return Object.entries(nodes).map(([name, lines]) => ({
    name,
    make: () => ({ xLabel: TIME, yLabel: name.replace(/[^\w. -]/g, ""), series: lines.map((line, index) => ({ ...line, ...styleOf(index) })) }),
  }));
}

function addPlots(parent, run, timeline) {
  const { topology, queues, pauses, flows, nodes, ranks } = run.plots;
  const say = (text) => parent.append(html("p", { class: "note" }, text));
  addTopology(parent, topology);
  say("Drag across a plot to zoom all of them, drag with Shift to move along, and double-click to zoom out.");
  const choices = [{ name: "the deepest, with the first one's thresholds", make: () => queuePlot(queues, run.duration) },
    ...queues.map((queue) => ({ name: queue.name, make: () => queuePlot([queue], run.duration) }))];
  if (queues.length > 0) addChart(parent, "Queue depth", "plot-queues.csv", choices, timeline);
  else say(run.has_packets ? "No frame had to queue." : "The flow engine does not follow queues or pauses.");
  if (pauses.length > 0) addChart(parent, "Pauses", "plot-spans.csv", [{ make: () => spanPlot(pauses, { paused: PALETTE[5] }) }], timeline);
  else if (run.has_packets) say("No port was paused.");

  const names = [...new Set(flows.flatMap((flow) => Object.keys(flow.variables)))];
  const rates = Object.keys(UNITS).filter((name) => names.includes(name));
  const others = names.filter((name) => !(name in UNITS));
  if (rates.length > 0) addChart(parent, "Flow rates", "plot-flows.csv", flowPlots(flows, rates), timeline);
  if (others.length > 0) addChart(parent, "Controller variables", "plot-flows.csv", flowPlots(flows, others), timeline);
  if (Object.keys(nodes).length > 0) addChart(parent, "Variables in switches and receivers", "node-traces.csv", nodePlots(nodes), timeline);
  if (ranks.length > 0) addChart(parent, "Ranks", "plot-spans.csv", [{ make: () => spanPlot(ranks, { computing: PALETTE[2], sending: PALETTE[0] }) }], timeline);
  say("Paler bars stand for many short spans. In a blank, a rank waits for a peer or has ended.");
}

function addVariants(parent) {
  const details = html("section");
  let timeline = null;
  const show = (index) => {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === index));
    for (const graph of timeline?.graphs ?? []) graph.destroy();
    timeline = new Timeline(runs[index].duration);
    details.replaceChildren();
    if (runs[index].plots) addPlots(details, runs[index], timeline);
    else details.append(html("p", { class: "note" }, "This page has no plots of this variant. Any that were recorded are in the CSV files."));
  };
  const buttons = runs.map((run, index) => html("button", { click: () => show(index) }, run.variant));
  parent.append(html("nav", {}, html("b", {}, "Variant "), buttons), details);
  if (runs.length > 0) show(0);
}

document.title = `Sluice: ${heading.title}`;
const page = document.body;
page.append(html("h1", {}, heading.title), html("p", { class: "note" }, `Sluice ${heading.version}. scenario.toml, beside this page, repeats these runs.`));
const remarks = runs.flatMap((run) => run.remarks.map((text) => html("li", {}, html("b", {}, `${run.variant}: `), text)));
if (remarks.length > 0) page.append(html("h2", {}, "Findings"), html("ul", {}, remarks));
page.append(html("h2", {}, "Variants"));
if (runs.some((run) => run.jobs.some((job) => job.parts))) addFigure(page, "Where the time went", "jobs.csv", timeParts).append(timeParts());
addTable(page);
addSizes(page, runs);
addCdfs(page, { title: "Completion times", file: "flows.csv", key: "cdf", xLabel: "message time (µs)", yLabel: "share of messages (%)" });
addCdfs(page, { title: "Completion times of incasts", file: "incasts.csv", key: "incasts", xLabel: "incast time (µs)", yLabel: "share of incasts (%)" });
addQueueLengths(page, runs);
addCdfs(page, { title: "Latency of streams", file: "streams.csv", key: "latencies", xLabel: "latency (µs)", yLabel: "share of frames (%)" });
addVariants(page);
