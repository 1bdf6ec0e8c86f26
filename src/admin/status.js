// Clients choose much of the text shown here, so text reaches the page through textContent alone.
"use strict";

const LONGEST_HISTORY = 300, SHORTEST_SPAN = 10, LINKS_SHOWN = 6;
const samples = [];

const byId = id => document.getElementById(id);
const whole = value => value.toLocaleString("en");
const compact = new Intl.NumberFormat("en", {notation: "compact", maximumSignificantDigits: 3}).format;
const clock = event => new Date(event.time).toLocaleTimeString("en-GB");

function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) || [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), {textContent: text, className});
}

const rate = key => (before, after) => (after[key] - before[key]) * 1000 / (after.clock_ms - before.clock_ms);
const latency = (before, after) => (after.confirm_ms - before.confirm_ms) / (after.confirms - before.confirms || 1);
const charts = [
  ["Messages per second", [["to AMQP", rate("to_amqp")], ["to JMS", rate("to_jms")]]],
  ["Bytes per second", [["to AMQP", rate("bytes_to_amqp")], ["to JMS", rate("bytes_to_jms")]]],
  ["Dropped and refused per second", [["duplicates", rate("duplicates")], ["refusals", rate("refusals")]]],
  ["Confirm latency, ms", [["mean", latency]]],
].map(([title, series]) => {
  const card = byId("chart").content.firstElementChild.cloneNode(true);
  card.querySelector("h2").textContent = title;
  byId("charts").append(card);
  return {card, series};
});

function drawChart({card, series}) {
  const values = series.map(([, value]) => samples.slice(1).map((after, i) => value(samples[i], after)));
  const highest = Math.max(1, ...values.flat());
  const top = [1, 2, 5, 10].map(step => step * 10 ** Math.floor(Math.log10(highest))).find(step => step >= highest);
  const now = samples.at(-1).clock_ms, span = Math.max(SHORTEST_SPAN * 1000, now - (samples[1]?.clock_ms ?? now));
  values.forEach((line, index) => {
    const points = line.map((value, i) => [100 - (now - samples[i + 1].clock_ms) * 100 / span, 100 - value * 100 / top]);
    card.querySelectorAll("polyline")[index].setAttribute("points", points.join(" "));
  });
  card.querySelector(".top").textContent = compact(top);
  card.querySelector(".span").textContent = `${duration(span / 1000)} ago`;
  card.querySelector(".legend").replaceChildren(...series.map(([name], index) =>
    element("b", `${name} ${compact(values[index].at(-1) ?? 0)}`, index ? "second" : "first")));
}

function remember(status) {
  const sample = {clock_ms: status.clock_ms, uptime: status.uptime_seconds};
  for (const route of status.routes)
    for (const [key, value] of Object.entries(route))
      if (typeof value === "number") sample[key] = (sample[key] ?? 0) + value;
  const restarted = samples.length && Object.keys(sample).some(
    key => !["connections", "window_ids"].includes(key) && sample[key] < samples.at(-1)[key]);
  if (restarted) samples.length = 0;
  if (samples.push(sample) > LONGEST_HISTORY) samples.shift();
  return sample;
}

// A column is a heading, a function from a row to its text, and a class or a function that gives one.
function fillTable(id, rows, whenEmpty, columns) {
  const table = byId(id), selection = getSelection();
  if (!selection.isCollapsed && table.contains(selection.anchorNode)) return; // someone is copying from it
  table.replaceChildren();
  if (!rows.length) return table.append(element("caption", whenEmpty, "faint"));
  table.insertRow().append(...columns.map(([heading, , style]) => element("th", heading, style === "number" ? style : "")));
  for (const row of rows)
    table.insertRow().append(...columns.map(([, text, style]) =>
      element("td", text(row) ?? "", typeof style === "function" ? style(row) : style)));
}

function listLinks(links = [], describe) {
  const more = links.length > LINKS_SHOWN ? [`and ${whole(links.length - LINKS_SHOWN)} more`] : [];
  return [...links.slice(0, LINKS_SHOWN).map(describe), ...more].join("\n");
}

function showState(text, style) {
  Object.assign(byId("state"), {textContent: text, className: style});
}

function show(status) {
  const total = remember(status);
  if (status.draining) showState("stopping", "bad");
  else if (status.routes.some(route => route.broker === "down")) showState("a broker is down", "bad");
  else showState("running", "good");
  byId("about").textContent = `version ${status.version}, up ${duration(status.uptime_seconds)}`;
  byId("shown").textContent =
    status.clients.length < total.connections ? `${status.clients.length} of ${whole(total.connections)}` : "";
  charts.forEach(drawChart);
  fillTable("routes", status.routes, "", [
    ["Route", route => route.name],
    ["Listener", route => route.listen],
    ["Broker", route => route.upstream],
    ["State", route => route.broker, route => ({up: "good", down: "bad"})[route.broker] ?? "faint"],
    ["Window", route => route.store ? route.store + (route.store_up ? "" : " is away") : `ids: ${whole(route.window_ids)}`,
      route => route.store_up ? "" : "bad"],
    ...[["Clients", "connections"], ["To AMQP", "to_amqp"], ["To JMS", "to_jms"], ["Duplicates", "duplicates"],
      ["Refusals", "refusals"]].map(([heading, key]) => [heading, route => whole(route[key]), "number"]),
  ]);
  fillTable("clients", status.clients.sort((a, b) => a.id - b.id), "No client is connected.", [
    ["Connection", client => `${client.route}#${client.id}`],
    ["Address", client => client.address],
    ["User", client => client.logged_in ? client.user : "(not logged in)", "prose"],
    ["Client id", client => client.client_id, "prose"],
    ["Producers", client => listLinks(client.producers, link => link.destination || "(anonymous)"), "prose"],
    ["Consumers (unacknowledged)",
      client => listLinks(client.consumers, link => `${link.destination} (${whole(link.unacknowledged)})`), "prose"],
    ["Backlog", client => whole(client.backlog ?? 0), "number"],
    ["Age", client => duration(client.age_seconds), "number"],
  ]);
  const who = ["Connection", event => event.who];
  fillTable("duplicates", status.duplicates, "None so far.",
    [["Time", clock], who, ["By", event => event.kind], ["Destination", event => event.text, "prose"]]);
  fillTable("warnings", status.warnings, "None so far.", [["Time", clock], who, ["Message", event => event.text, "prose"]]);
}

async function refresh() {
  const status = await fetch("status", {signal: AbortSignal.timeout(5000)}).then(reply => reply.json()).catch(() => null);
  setTimeout(refresh, 1000);
  if (status) show(status);
  else showState("the gateway does not answer", "bad");
}

refresh();
