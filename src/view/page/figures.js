// The figures of a report. Each function returns the nodes of one card.

const ACCENT = [94, 200, 229];
/** The most CSS pixels that a mask is enlarged to. A larger one scrolls. */
const MASK_SIZE = 400;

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
  const [width, height] = stack.plane.pixels.map((count) => snapped(MASK_SIZE, count));
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const paint = () => paintPlane(canvas, stack, (at) => (mask.values[at] ? ACCENT : [0, 0, 0]));
  const named = (axis) => ("xyz".includes(axis.name) ? `k${axis.name || "x"}` : titleOf(axis).toLowerCase());
  const layout = long.length
    ? ` Down: ${down === NO_AXIS ? "ky" : named(down)}. Across: ${named(across)}.`
    : "";
  const text = `${capitalised(facts.summary)}.${layout}`;
  return [element("div.scrolled", canvas), paintedBy(paint, stack, stack.others()), caption(text, mask)];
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
  const canvases = Array.from({ length: coils.kept }, (_, coil) =>
    element("canvas", { style: `aspect-ratio: ${width / height}`, title: `Coil ${coil}` }),
  );
  const brightest = linearRange((at) => maps.magnitude(at), maps.count)[1];
  const hueOf = colouring(CYCLIC, [-Math.PI, Math.PI]);
  const colourAt = (at) =>
    hueOf(maps.phase(at)).map((level) => level * Math.min(maps.magnitude(at) / brightest, 1));
  const paint = () =>
    canvases.forEach((canvas, place) =>
      paintPlane(canvas, stack, (at) => colourAt(at + place * coils.stride)),
    );
  return [
    element(
      "div.maps",
      canvases.map((canvas, coil) => element("figure", canvas, element("figcaption", String(coil)))),
    ),
    paintedBy(
      paint,
      stack,
      stack.others().filter((axis) => axis !== coils),
    ),
    caption("Brightness is magnitude, and colour is phase.", maps),
  ];
}

/** A map that goes with the image, turned as that is, above its scale. */
function imageFigure(map, text) {
  const stack = new Stack({ axes: map.axes, origin: map.origin });
  const [width, height] = stack.plane.extent;
  const canvas = element("canvas.map", { style: `aspect-ratio: ${width / height}`, role: "img", "aria-label": text });
  const found = linearRange((at) => map.magnitude(at), map.count);
  const { colours, range } = { colours: GREY, range: found, ...mapLook(map.scale, found) };
  const colourOf = colouring(colours, range);
  const paint = () => paintPlane(canvas, stack, (at) => colourOf(map.magnitude(at)));
  const [low, high] = range.map((end) => element("span", number(end, 3)));
  const bar = element("span.bar", { style: `background: ${gradient(colours)}` });
  return [canvas, element("div.legend", low, bar, high), paintedBy(paint, stack, stack.others()), caption(text, map)];
}

/** One row for all stages of one label. */
function byLabel(stages) {
  const rows = new Map();
  for (const { label, seconds, device_seconds } of stages) {
    const row = rows.get(label) ?? { label, seconds: 0, device_seconds: 0 };
    row.seconds += seconds;
    row.device_seconds += device_seconds;
    rows.set(label, row);
  }
  return [...rows.values()];
}

function stagesFigure(all) {
  const stages = byLabel(all);
  const longest = Math.max(...stages.flatMap((stage) => [stage.seconds, stage.device_seconds]));
  const bar = (kind, seconds) => element(`span.${kind}`, { style: `width: ${(100 * seconds) / longest}%` });
  const row = ({ label, seconds, device_seconds }) =>
    element(
      "tr",
      element("th", { scope: "row", title: label }, label),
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
