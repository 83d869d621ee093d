// What each panel shows, and what the page must say about it.

const ANGLES = { window: "phase", unit: " rad", colours: CYCLIC, range: [-Math.PI, Math.PI] };
const CONJUGATED = " · the phase is the negative of that in the file, whose Fourier sign is positive";

/** A look gives the value of each element, its unit, its colours, the range that suits it, the name of its window,
 * and a caption. */
class Looks {
  constructor(volumes, pair, comparison) {
    Object.assign(this, { volumes, pair, comparison, ranges: new Map() });
  }

  /** One for each panel. */
  of({ showsPhase, isLog, isMatched }) {
    const scale = isMatched ? this.pair.fit : 1;
    const looks = this.volumes.map((volume, index) => ({
      detail: `${volume.shape} ${volume.element}${showsPhase && volume.isConjugated ? CONJUGATED : ""}`,
      ...(showsPhase
        ? { ...ANGLES, valueAt: (at) => volume.phase(at) }
        : this.magnitude(index, isLog, scale)),
    }));
    if (!this.pair) return looks;
    const signed = { window: "difference of phases", isDifference: true, colours: SIGNED };
    const angle = { ...ANGLES, ...signed, detail: "A − B", valueAt: this.pair.phase };
    return [...looks, showsPhase ? angle : this.difference(scale)];
  }

  /** The second of a pair has the window of the first, so that equal values look equal. */
  magnitude(index, isLog, scale) {
    const [guide, factor] = this.pair && index > 0 ? [0, scale] : [index, 1];
    const valuesOf = (index) => (at) => this.volumes[index].magnitude(at);
    const find = () => (isLog ? logRange : linearRange)(valuesOf(guide), this.volumes[guide].count);
    const range = this.cached([guide, isLog], find).map((end) =>
      isLog ? end - Math.log10(factor) : end / factor,
    );
    const look = { window: isLog ? "log" : "linear", unit: "", colours: GREY, range, isLog, valueAt: valuesOf(index) };
    return isLog ? look : { ...look, ...mapLook(this.volumes[guide].scale, range) };
  }

  difference(scale) {
    const valueAt = this.pair.difference(scale);
    const ends = this.cached(["difference", scale], () => linearRange(valueAt, this.volumes[0].count));
    const most = Math.max(...ends.map(Math.abs));
    const { comparison } = this;
    // The figures are those of `clarmor compare A B`, whatever is shown.
    const figures = comparison ? ` · score ${number(comparison.score, 3)}, nrmse ${number(comparison.nrmse, 3)}` : "";
    const detail = `A − ${scale === 1 ? "" : `${number(scale)}·`}B${figures}`;
    const signed = { window: "difference", isDifference: true, colours: SIGNED };
    return { ...signed, unit: "", range: [-most, most], detail, valueAt };
  }

  cached(key, find) {
    if (!this.ranges.has(String(key))) this.ranges.set(String(key), find());
    return this.ranges.get(String(key));
  }
}

/** The colours, unit and range of a map with this `scale`, or nothing for an image. */
function mapLook(scale, range) {
  if (!scale) return {};
  const most = Math.max(...range.map(Math.abs));
  const unit = scale.unit && ` ${scale.unit}`;
  return { colours: palette(...scale.stops), unit, label: scale.label, range: scale.isSigned ? [-most, most] : range };
}

/** So many characters of a name fit above its picture. */
const NAME_LENGTH = 28;

/** The paths without their folders, unless only those tell them apart. Of long ones, the part where they differ. */
function shortNames(paths) {
  const files = paths.map((path) => path.split("/").findLast(Boolean) ?? path);
  const names = new Set(files).size === files.length ? files : paths;
  if (names.length < 2 || names.every((name) => name.length <= NAME_LENGTH)) return names;
  const [first, second] = names.map((name) => [...name]);
  const shared = first.findIndex((letter, at) => letter !== second[at]);
  const start = Math.max((shared < 0 ? first.length : shared) - NAME_LENGTH / 4, 0);
  const cut = (letters) =>
    (start > 0 ? "…" : "") +
    letters.slice(start, start + NAME_LENGTH).join("") +
    (letters.length > start + NAME_LENGTH ? "…" : "");
  return [first, second].map(cut);
}

/** How far apart in the patient the first and the last voxels of a pair lie, in millimetres. */
function gapBetween(volumes) {
  const corner = ({ origin, axes }, end) =>
    origin.map((mm, world) =>
      axes.reduce((sum, axis) => sum + end * (axis.size - 1) * (axis.direction?.[world] ?? 0), mm),
    );
  const gaps = [0, 1].map((end) => {
    const [a, b] = volumes.map((volume) => corner(volume, end));
    return Math.hypot(...a.map((mm, world) => mm - b[world]));
  });
  return Math.max(...gaps);
}

function notesOn(volumes, isPaired, limit) {
  const areApart = volumes.length > 1 && !isPaired;
  const notes = (isPaired ? volumes.slice(0, 1) : volumes)
    .filter((volume) => volume.reduction())
    .map(
      (volume) =>
        `${areApart ? volume.name : "The data"} is reduced to fit ${limit}, to ${volume.reduction()}.`,
    );
  if (areApart) notes.push("No difference is shown, because the two differ in size or orientation.");
  const gap = isPaired && volumes.every((volume) => volume.origin) ? gapBetween(volumes) : 0;
  if (gap > 0.1)
    notes.push(`The difference is by index, but in the patient the two lie ${number(gap, 2)} mm apart.`);
  return notes;
}
