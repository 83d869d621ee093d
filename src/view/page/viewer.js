// The state of the viewer: what is shown of one or two volumes, and how.

const FRAME_AXES = ["phase", "time", "repetition"];
const MOST_ZOOM = 64;
/** The ends of the window, as shares of the range that was chosen from the data. */
const FULL_WINDOW = [0, 1];

class Viewer {
  constructor({ volumes, isPaired, limit }) {
    this.volumes = volumes.map((facts) => new Volume(facts));
    const [first, second] = this.volumes;
    this.pair = isPaired ? new Pair(first, second) : null;
    // Of a pair, one with no geometry is shown as the other is.
    const knowledge = (volume) => 2 * Boolean(volume.origin) + volume.axes.some(spacing);
    const guides = isPaired ? [knowledge(second) > knowledge(first) ? second : first] : this.volumes;
    this.stacks = guides.map((volume) => new Stack(volume));
    this.looks = new Looks(this.volumes, this.pair);

    this.hasPhase = this.volumes.some((volume) => volume.isComplex);
    this.showsPhase = false;
    this.isLog = first.isKspace || (first.isComplex && !first.axes.some(spacing) && first.isPeaked());
    this.isSmooth = !this.isLog;
    this.isMatched = isPaired && Math.abs(Math.log2(this.pair.fit)) > 1;
    this.rate = first.frameTime ? clamp(Math.round(1 / first.frameTime), 2, 60) : 15;
    Object.assign(this, { window: FULL_WINDOW, zoom: 1, centre: [0.5, 0.5], probe: null, playing: null });

    const names = shortNames(this.volumes.map((volume) => volume.name));
    const isLabelled = (volume) => Boolean(volume.origin);
    const heads = this.volumes.map((volume, index) => ({
      badge: second && "AB"[index],
      title: names[index],
      isLabelled: isLabelled(volume),
    }));
    if (isPaired) heads.push({ badge: "Δ", title: "Difference", isLabelled: this.volumes.some(isLabelled) });
    this.panels = heads.map((head, index) => new Panel(this, this.stacks[index] ?? this.stacks[0], head));
    this.cursor = element("p.cursor", { role: "status" });
    this.controls = controls(this);
    const notes = notesOn(this.volumes, isPaired, limit).map((note) => element("p.note", note));
    const panels = element(
      "div.panels",
      this.panels.map((panel) => panel.node),
    );
    this.node = element(
      "main.viewer",
      element("div.stage", notes, panels, this.cursor),
      element("aside", this.controls, keyboard(this)),
    );
    this.paint();
  }

  paint() {
    this.looks.of(this).forEach((look, index) => {
      const [low, high] = look.range;
      // A difference keeps black at zero.
      const range =
        look.colours === SIGNED
          ? look.range.map((end) => end * (this.window[1] - this.window[0]))
          : this.window.map((share) => low + share * (high - low));
      this.panels[index].paint({ ...look, range });
    });
    this.controls.sync();
    this.showCursor();
  }

  set(changes) {
    const mode = () => `${this.showsPhase} ${this.isLog}`;
    const before = mode();
    Object.assign(this, changes);
    this.showsPhase &&= this.hasPhase;
    if (mode() !== before) this.window = FULL_WINDOW;
    this.paint();
  }

  reset() {
    this.set({ window: FULL_WINDOW, zoom: 1, centre: [0.5, 0.5] });
  }

  setPlane(stack, plane) {
    const pixel = this.probed(stack);
    if (pixel) stack.places = stack.placesAt(pixel);
    stack.plane = plane;
    const focus = [...this.controls.querySelectorAll("button")].indexOf(document.activeElement);
    this.controls.replaceWith((this.controls = controls(this)));
    this.controls.querySelectorAll("button")[focus]?.focus();
    this.set({ zoom: 1, centre: [0.5, 0.5], probe: null, playing: null });
  }

  nextPlane() {
    for (const stack of this.stacks) {
      this.setPlane(stack, stack.planes[(stack.planes.indexOf(stack.plane) + 1) % stack.planes.length]);
    }
  }

  /** The axis that the keys for "slice", "frame" or "coil" move. Those with no axis of their own take another. */
  axisFor(role, stack) {
    const others = stack.others();
    const slice = others.findLast((axis) => axis.isSpatial);
    const coil = others.find((axis) => axis.name === "coil");
    const frame =
      others.find((axis) => FRAME_AXES.includes(axis.name)) ??
      others.findLast((axis) => axis !== slice && axis !== coil);
    return { slice: slice ?? coil ?? frame, frame: frame ?? coil ?? slice, coil }[role];
  }

  move(role, by) {
    for (const stack of this.stacks) {
      const axis = this.axisFor(role, stack);
      if (!axis) continue;
      const place = stack.places.get(axis) + by;
      stack.places.set(
        axis,
        axis.isSpatial ? clamp(place, 0, axis.kept - 1) : (place + axis.kept) % axis.kept,
      );
    }
    this.paint();
  }

  /** Starts to play along an axis, or stops if it is playing. */
  play(axis = this.playing ?? this.axisFor("frame", this.stacks[0])) {
    clearTimeout(this.timer);
    const stack = this.stacks.find(({ places }) => places.has(axis));
    const advance = () => {
      if (this.playing !== axis) return;
      this.timer = setTimeout(advance, 1000 / this.rate);
      stack.places.set(axis, (stack.places.get(axis) + 1) % axis.kept);
      this.paint();
    };
    this.set({ playing: this.playing === axis ? null : (axis ?? null) });
    advance();
  }

  /** Widens the window by 2^`wider`, and raises its level by `higher` times its width. */
  adjustWindow(wider, higher) {
    const width = clamp((this.window[1] - this.window[0]) * 2 ** wider, 1e-6, 1e6);
    const level = (this.window[0] + this.window[1]) / 2 + higher * width;
    this.set({ window: [level - width / 2, level + width / 2] });
  }

  /** In the first volume's values. */
  windowEnds() {
    const { range, isLog } = this.panels[0].look;
    return range.map((end) => (isLog ? 10 ** end : end));
  }

  setWindowEnd(index, value) {
    const {
      range: [low, high],
      isLog,
    } = this.looks.of(this)[0];
    const window = this.window.with(index, ((isLog ? Math.log10(value) : value) - low) / (high - low));
    if (window.every(Number.isFinite) && window[0] < window[1]) this.set({ window });
  }

  /** Zooms so that `fixed`, a point of the picture, stays where it is. */
  zoomBy(factor, fixed = this.probe ?? this.centre) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const shift = this.centre.map((centre, side) => (fixed[side] - centre) * (1 - this.zoom / zoom));
    this.zoom = zoom;
    this.pan(shift);
  }

  pan(shift) {
    const slack = this.zoom === 1 ? 0.5 : 0;
    this.centre = this.centre.map((centre, side) => clamp(centre + shift[side], slack, 1 - slack));
    this.panels.forEach((panel) => panel.draw());
  }

  /** The pixel of the stack's plane that the cursor is on. */
  probed(stack) {
    return this.probe?.map((share, side) => Math.floor(share * stack.plane.pixels[side]));
  }

  setProbe(point) {
    this.probe = point?.every((share) => share >= 0 && share < 1) ? point : null;
    this.panels.forEach((panel) => panel.drawProbe());
    this.showCursor();
  }

  /** Moves the cursor by whole pixels, and keeps it in sight. */
  moveProbe(by) {
    const { pixels } = this.stacks[0].plane;
    this.probe ??= this.centre;
    const pixel = this.probed(this.stacks[0]).map((at, side) => clamp(at + by[side], 0, pixels[side] - 1));
    this.setProbe(pixel.map((at, side) => (at + 0.5) / pixels[side]));
    const reach = 0.5 / this.zoom;
    this.pan(
      this.probe.map(
        (share, side) => share - clamp(share, this.centre[side] - reach, this.centre[side] + reach),
      ),
    );
  }

  showCursor() {
    const describe = (stack) => {
      const pixel = this.probed(stack);
      const places = [...stack.placesAt(pixel)].filter(([axis]) => axis.name).reverse();
      const position = stack
        .positionAt(pixel)
        ?.map((mm, world) => `${LETTERS[world][Number(mm >= 0)]} ${Math.abs(mm).toFixed(1)}`);
      return (
        places.map(([axis, place]) => `${axis.name} ${indexOf(axis, place)}`).join(", ") +
        (position ? ` · ${position.join(", ")} mm` : "")
      );
    };
    this.cursor.textContent = this.probe
      ? this.stacks.map(describe).join("  |  ")
      : "Point at the image for its values. Drag for window and level, and turn the wheel to zoom.";
  }
}
