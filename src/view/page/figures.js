// The figures of a report. Each function returns the nodes of one card.

const ACCENT = [94, 200, 229];

/** Sliders for `axes`, which call `paint` now and whenever they move. */
function paintedBy(paint, stack, axes) {
  const changed = () => {
    paint();
    sliders.forEach((node) => node.sync());
  };
  const sliders = axes
    .filter((axis) => axis.kept > 1)
    .map((axis) => slider(titleOf(axis), stack, axis, changed));
  changed();
  return element("div.sliders", sliders);
}

function caption(text, volume) {
  return element("p.caption", text, volume?.reduction() && ` Reduced to ${volume.reduction()}.`);
}

/** A mask has only the axes along which it varies. Lines run across, and time or kz where the readout would. */
function maskFigure(mask, facts) {
  const long = mask.axes.toReversed();
  const encoded = long.filter((axis) => axis.name !== "x");
  const [down = NO_AXIS, across = long.find((axis) => axis.name === "x") ?? NO_AXIS] = encoded;
  const stack = new Stack({ axes: mask.axes }, [across, down]);
  const canvas = element("canvas.mask", { role: "img", "aria-label": "The sampling pattern" });
  const paint = () => paintPlane(canvas, stack, (at) => (mask.values[at] ? ACCENT : [0, 0, 0]));
  const named = (axis) => ("xyz".includes(axis.name) ? `k${axis.name || "x"}` : titleOf(axis).toLowerCase());
  const layout = long.length
    ? ` Down: ${down === NO_AXIS ? "ky" : named(down)}. Across: ${named(across)}.`
    : "";
  const text = `${number(100 * facts.fraction, 3)} % of k-space is sampled.${layout}`;
  return [canvas, paintedBy(paint, stack, stack.others()), caption(text, mask)];
}

function trajectoryFigure(trajectory, facts) {
  const SIZE = 720;
  const [samples, shots, components] = ["sample", "shot", "component"].map(
    (name) => trajectory.axes.find((axis) => axis.name === name) ?? NO_AXIS,
  );
  const stack = new Stack({ axes: trajectory.axes }, [samples, shots]);
  const canvas = element("canvas.trajectory", {
    width: SIZE,
    height: SIZE,
    role: "img",
    "aria-label": "The trajectory",
  });
  const paint = () => {
    const context = canvas.getContext("2d");
    context.reset();
    context.strokeStyle = `rgba(${ACCENT}, 0.7)`;
    context.lineWidth = shots.kept > 100 ? 0.6 : 1.5;
    for (let shot = 0; shot < shots.kept; shot++) {
      const start = stack.offsetAt([0, shot]);
      const coordinate = (at) => SIZE * (0.5 + (0.47 * trajectory.values[start + at]) / facts.extent);
      context.beginPath();
      for (let at = 0; at < samples.kept; at++)
        context.lineTo(coordinate(at), coordinate(at + components.stride));
      context.stroke();
    }
  };
  const text =
    `${counted(facts.shots, "shot")} of ${facts.samples} samples, out to ±${number(facts.extent, 3)} in the ` +
    `file's unit. Down: ky. Across: kx.`;
  const frames = stack.others().filter((axis) => axis !== components);
  return [canvas, paintedBy(paint, stack, frames), caption(text, trajectory)];
}

/** All coils at once, turned as the image is. */
function mapsFigure(maps, image) {
  const same = (axis) => image.axes.find((other) => other.name === axis.name);
  maps.axes.forEach((axis) => (axis.direction = same(axis)?.direction ?? null));
  const stack = new Stack({ axes: maps.axes, origin: image.origin });
  const coils = maps.axes.find((axis) => axis.name === "coil") ?? NO_AXIS;
  const [width, height] = stack.plane.extent;
  const canvases = Array.from({ length: coils.kept }, (_, place) =>
    element("canvas", { style: `aspect-ratio: ${width / height}`, title: `Coil ${indexOf(coils, place)}` }),
  );
  const brightest = linearRange((at) => maps.magnitude(at), maps.count)[1];
  const hueOf = colouring(CYCLIC, [-Math.PI, Math.PI]);
  const colourAt = (at) =>
    hueOf(maps.phase(at)).map((level) => level * Math.min(maps.magnitude(at) / brightest, 1));
  const paint = () =>
    canvases.forEach((canvas, place) =>
      paintPlane(canvas, stack, (at) => colourAt(at + place * coils.stride)),
    );
  const columns = Math.ceil(Math.sqrt((coils.kept * height) / width));
  return [
    element("div.maps", { style: `--columns: ${columns}` }, canvases),
    paintedBy(
      paint,
      stack,
      stack.others().filter((axis) => axis !== coils),
    ),
    caption("Brightness is magnitude, and colour is phase.", maps),
  ];
}

function convergenceFigure(curves) {
  const [LEFT, RIGHT, TOP, BOTTOM] = [44, 346, 14, 300];
  const [iterations, residuals] = ["iterations", "residuals"].map((name) =>
    curves.flatMap((curve) => curve[name]),
  );
  const largest = (values) => values.reduce((most, value) => Math.max(most, value));
  // Single precision resolves no less, and 0 has no logarithm.
  const power = (residual) => Math.log10(Math.max(residual, 1e-9));
  const low = Math.floor(-largest(residuals.map((residual) => -power(residual))));
  const [high, most] = [Math.max(Math.ceil(largest(residuals.map(power))), low + 1), largest(iterations)];
  const x = (iteration) => LEFT + ((RIGHT - LEFT) * iteration) / most;
  const y = (exponent) => BOTTOM - ((BOTTOM - TOP) * (exponent - low)) / (high - low);

  const decades = Array.from({ length: high - low + 1 }, (_, step) => [
    element("line", { x1: LEFT, x2: RIGHT, y1: y(low + step), y2: y(low + step) }),
    element("text", { x: LEFT - 8, y: y(low + step) + 4, "text-anchor": "end" }, `1e${low + step}`),
  ]);
  const interval = [1, 2, 5, 10, 20, 50]
    .map((size) => size * 10 ** Math.max(Math.floor(Math.log10(most)) - 1, 0))
    .find((size) => most / size <= 6);
  const ticks = Array.from({ length: Math.floor(most / interval) + 1 }, (_, step) =>
    element(
      "text",
      { x: x(step * interval), y: BOTTOM + 20, "text-anchor": "middle" },
      String(step * interval),
    ),
  );
  const lines = curves.map((curve) => {
    const points = curve.iterations.map((iteration, at) => [x(iteration), y(power(curve.residuals[at]))]);
    const dots = points.length <= 40 ? points : points.slice(-1);
    return [
      element("path", { d: `M${points.join("L")}` }),
      dots.map(([cx, cy]) => element("circle", { cx, cy, r: 2.5 })),
    ];
  });
  const title = element(
    "text",
    { x: (LEFT + RIGHT) / 2, y: BOTTOM + 42, "text-anchor": "middle" },
    "iteration",
  );
  const last = largest(curves.map((curve) => curve.residuals.at(-1)));
  const solves = curves.length > 1 ? `, in the worst of ${curves.length} solves` : "";
  return [
    element(
      "svg.chart",
      { viewBox: "0 0 360 350", role: "img", "aria-label": "Residual by iteration" },
      decades,
      ticks,
      title,
      lines,
    ),
    caption(`The relative residual ends at ${number(last, 2)} after ${counted(most, "iteration")}${solves}.`),
  ];
}

function stagesFigure(stages) {
  const longest = Math.max(...stages.flatMap((stage) => [stage.seconds, stage.device_seconds]));
  const bar = (kind, seconds) => element(`span.${kind}`, { style: `width: ${(100 * seconds) / longest}%` });
  const row = ({ name, seconds, device_seconds }) =>
    element(
      "tr",
      element("th", { scope: "row", title: name }, name),
      element("td.bars", bar("host", seconds), bar("device", device_seconds)),
      element("td", duration(seconds)),
      element("td", device_seconds ? duration(device_seconds) : ""),
    );
  const head = element(
    "tr",
    element("td"),
    element("td"),
    element("th.host", "Host"),
    element("th.device", "Device"),
  );
  return [
    element("table.stages", element("thead", head), element("tbody", stages.map(row))),
    caption("The host's times add up. They include compiling kernels, and waiting for the device."),
  ];
}
