// The widgets beside the pictures. Each is a node whose `sync` makes it show the present state.

const AXIS_TITLES = { phase: "Cardiac phase", time: "Frame", "map-set": "Map set", x: "x", y: "y", z: "z" };
const titleOf = (axis) => AXIS_TITLES[axis.name] ?? capitalised(axis.name);

const synced = (node, sync) => Object.assign(node, { sync });

function toggle(label, isOn, onclick) {
  const button = element("button", { type: "button", onclick }, label);
  return synced(button, () => button.setAttribute("aria-pressed", isOn()));
}

function field(label, value, set) {
  const onchange = () => Number.isFinite(input.valueAsNumber) && set(input.valueAsNumber);
  const input = element("input", { type: "number", step: "any", onchange });
  return synced(element("label.field", label, input), () => {
    if (document.activeElement !== input) input.value = number(value());
  });
}

function slider(label, stack, axis, changed, button) {
  const oninput = () => {
    stack.places.set(axis, input.valueAsNumber);
    changed();
  };
  const input = element("input", { type: "range", min: 0, max: axis.kept - 1, "aria-label": label, oninput });
  const index = element("output");
  const node = element(
    "div.slider",
    element("span", label),
    index,
    element("small", `0–${axis.size - 1}`),
    input,
    button,
  );
  return synced(node, () => {
    input.value = stack.places.get(axis);
    index.textContent = indexOf(axis, input.valueAsNumber);
    input.setAttribute("aria-valuetext", index.textContent);
    input.style.setProperty("--filled", `${(100 * input.valueAsNumber) / input.max}%`);
    button?.sync();
  });
}

/** Each row: the keys as they are shown, what they do, and the action of each key. */
function shortcuts(viewer) {
  return [
    ["↑ ↓", "slice", { ArrowUp: () => viewer.move("slice", 1), ArrowDown: () => viewer.move("slice", -1) }],
    [
      "← →",
      "frame",
      { ArrowRight: () => viewer.move("frame", 1), ArrowLeft: () => viewer.move("frame", -1) },
    ],
    [", .", "coil", { ".": () => viewer.move("coil", 1), ",": () => viewer.move("coil", -1) }],
    ["Space", "play", { " ": () => viewer.play() }],
    [
      "M P",
      "magnitude, phase",
      { m: () => viewer.set({ showsPhase: false }), p: () => viewer.set({ showsPhase: true }) },
    ],
    ["L", "log scale", { l: () => viewer.set({ isLog: !viewer.isLog }) }],
    ["V", "next plane", { v: () => viewer.nextPlane() }],
    [
      "+ −",
      "zoom",
      { "+": () => viewer.zoomBy(1.25), "=": () => viewer.zoomBy(1.25), "-": () => viewer.zoomBy(0.8) },
    ],
    [
      "Shift Arrows",
      "window, level",
      {
        ShiftArrowRight: () => viewer.adjustWindow(0.15, 0),
        ShiftArrowLeft: () => viewer.adjustWindow(-0.15, 0),
        ShiftArrowDown: () => viewer.adjustWindow(0, 0.05),
        ShiftArrowUp: () => viewer.adjustWindow(0, -0.05),
      },
    ],
    [
      "W A S D",
      "cursor",
      {
        w: () => viewer.moveProbe([0, -1]),
        a: () => viewer.moveProbe([-1, 0]),
        s: () => viewer.moveProbe([0, 1]),
        d: () => viewer.moveProbe([1, 0]),
      },
    ],
    ["0", "reset", { 0: () => viewer.reset() }],
  ];
}

/** Listens for the shortcuts, and returns their list. */
function keyboard(viewer) {
  const rows = shortcuts(viewer);
  const actions = new Map(rows.flatMap(([, , keys]) => Object.entries(keys)));
  document.addEventListener("keydown", (event) => {
    const isArrow = event.key.startsWith("Arrow");
    const name = isArrow ? (event.shiftKey ? "Shift" : "") + event.key : event.key.toLowerCase();
    const owners = name.startsWith("Arrow") ? "input" : name === " " ? "button, summary" : "[type=number]";
    const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target.matches(owners);
    // Further down a report, the arrows and the space bar scroll.
    const isInSight = viewer.node.getBoundingClientRect().bottom > innerHeight / 3;
    if (isTaken || !isInSight || !actions.has(name)) return;
    event.preventDefault();
    actions.get(name)();
  });
  const mouse = [
    ["Drag", "window, level"],
    ["Shift Drag", "pan"],
    ["Wheel", "zoom"],
  ];
  const row = ([keys, meaning]) => [
    element(
      "dt",
      keys.split(" ").map((key) => element("kbd", key)),
    ),
    element("dd", meaning),
  ];
  return element(
    "details.keys",
    element("summary", "Mouse and keys"),
    element("dl", [...mouse, ...rows].map(row)),
  );
}

/** The widgets for the viewer's present planes, in groups. */
function controls(viewer) {
  const widgets = [];
  const group = (title, kind, nodes) => {
    const present = nodes.filter(Boolean);
    widgets.push(...present);
    return present.length > 0 && element("section", element("h2", title), element(`div.${kind}`, present));
  };
  const flag = (label, name) =>
    toggle(
      label,
      () => viewer[name],
      () => viewer.set({ [name]: !viewer[name] }),
    );
  const part = (label, showsPhase) =>
    toggle(
      label,
      () => viewer.showsPhase === showsPhase,
      () => viewer.set({ showsPhase }),
    );
  const end = (label, index) =>
    field(
      label,
      () => viewer.windowEnds()[index],
      (value) => viewer.setWindowEnd(index, value),
    );

  const stacks = viewer.stacks.map((stack, index) => {
    const prefix = viewer.stacks.length > 1 ? `${"AB"[index]}: ` : "";
    const choice = (plane) =>
      toggle(
        plane.name,
        () => stack.plane === plane,
        () => viewer.setPlane(stack, plane),
      );
    const sliders = stack
      .others()
      .filter((axis) => axis.kept > 1)
      .map((axis) => {
        const button = toggle(
          "",
          () => viewer.playing === axis,
          () => viewer.play(axis),
        );
        button.className = "play";
        button.setAttribute("aria-label", `Play ${prefix}${titleOf(axis)}`);
        return slider(prefix + titleOf(axis), stack, axis, () => viewer.paint(), button);
      });
    const rate = field(
      "Frames a second",
      () => viewer.rate,
      (rate) => viewer.set({ rate: clamp(rate, 0.1, 120) }),
    );
    return [
      stack.planes.length > 1 && group(`${prefix}Plane`, "choice", stack.planes.map(choice)),
      sliders.length > 0 && group(`${prefix}Position`, "sliders", [...sliders, rate]),
    ];
  });
  const nodes = [
    stacks,
    viewer.hasPhase && group("Part", "choice", [part("Magnitude", false), part("Phase", true)]),
    group("Window", "fields", [end("From", 0), end("To", 1)]),
    group("Display", "flags", [
      flag("Log scale", "isLog"),
      flag("Smooth", "isSmooth"),
      viewer.pair && flag("Match scale", "isMatched"),
      synced(element("button", { type: "button", onclick: () => viewer.reset() }, "Reset"), () => {}),
    ]),
  ];
  return synced(element("div.controls", nodes), () => widgets.forEach((widget) => widget.sync()));
}
