// What `recon --report` adds around the viewer.

/** A word as a POSIX shell must be given it. */
const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

const card = (kind, title, ...nodes) => element(`section.card.${kind}`, element("h2", title), nodes);

const shapeOf = ({ axes, sizes }) => axes.map((axis, index) => `${axis} ${sizes[index]}`).join(", ");

/** The few facts to see before the image. */
function headline(report) {
  const { sampling, warnings } = report;
  const ofScan = () => [
    sampling.kind === "trajectory" ? counted(sampling.shots, "shot") : sampling.summary,
    counted(report.kspace.sizes[report.kspace.axes.indexOf("coil")] ?? 1, "coil"),
  ];
  const chips = [...(sampling ? ofScan() : []), duration(report.seconds)];
  return [
    chips.map((text) => element("span.chip", text)),
    warnings.length > 0 &&
      element("a.chip.alert", { href: "#warnings" }, counted(warnings.length, "warning")),
  ];
}

function reproduction(report) {
  const command = element("pre.command", report.command.map(quoted).join(" "));
  const device = ({ name, platform, driver_version }) => `${name} (${platform}, driver ${driver_version})`;
  const facts = [
    ["Folder", report.directory],
    ["Version", `clarmor ${report.clarmor}`],
    ["Device", report.devices.map(device).join("; ")],
    ["Peak memory", `${number(report.peak_memory / 2 ** 20, 3)} MiB`],
    ["Outputs", report.outputs.join(", ")],
    ["K-space", report.kspace && shapeOf(report.kspace)],
    ["Image", shapeOf(report.image)],
    [
      "Voxel",
      report.image.voxel_size && `${report.image.voxel_size.map((mm) => number(mm, 3)).join(" × ")} mm`,
    ],
  ];
  const row = ([name, value]) => value && [element("dt", name), element("dd", value)];
  return [command, element("dl.facts", facts.map(row))];
}

function reportCards({ report, pattern, maps, snr, gFactor, residual }, image) {
  const { sampling, convergence, warnings, log } = report;
  const figure = sampling?.kind === "trajectory" ? trajectoryFigure : maskFigure;
  const absent = (text) => element("p.absent", text);
  const list = (kind, lines) =>
    element(
      `ul.${kind}`,
      lines.map((line) => element("li", line)),
    );
  const messages = [
    warnings.length ? list("warnings", warnings) : element("p.calm", "No warnings."),
    list("log", log),
  ];
  const UNMADE = "Not made: the method or the noise does not allow it, or the scan is large and it was not asked for.";
  const mapCard = (title, map, text) => card("half", title, map ? imageFigure(new Volume(map), text) : absent(UNMADE));
  // The report of a user's own steps knows nothing of a scan.
  const ofScan = () => [
    card("whole", "Coil maps", maps ? mapsFigure(new Volume(maps), image) : absent("This method uses no coil maps.")),
    mapCard("SNR", snr, "The magnitude over its deviation in repeated scans."),
    mapCard("g-factor", gFactor, "The factor by which unfolding raises the noise, beyond the loss of samples."),
    mapCard("Unexplained data", residual, "What the image leaves of the data, as an image. It should look like noise."),
  ];
  return element(
    "div.report",
    sampling && card("half", "Sampling", figure(new Volume(pattern), sampling)),
    card(
      "half",
      "Convergence",
      convergence.length ? convergenceFigure(convergence) : absent("This method does not iterate."),
    ),
    sampling && ofScan(),
    card("half", "Time", stagesFigure(report.stages)),
    card("half", "To reproduce", reproduction(report)),
    Object.assign(card("whole", "Warnings and log", messages), { id: "warnings" }),
  );
}
