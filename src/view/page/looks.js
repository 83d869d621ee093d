// What each panel shows, and what the page must say about it.

const ANGLES = { unit: " rad", colours: CYCLIC, range: [-Math.PI, Math.PI] };

/** A look gives the value of each element, its unit, its colours, the range that suits it, and a caption. */
class Looks {
  constructor(volumes, pair) {
    Object.assign(this, { volumes, pair, ranges: new Map() });
  }

  /** One for each panel. */
  of({ showsPhase, isLog, isMatched }) {
    const scale = isMatched ? this.pair.fit : 1;
    const looks = this.volumes.map((volume, index) => ({
      detail: `${volume.shape} ${volume.element}`,
      ...(showsPhase
        ? { ...ANGLES, valueAt: (at) => volume.phase(at) }
        : this.magnitude(index, isLog, scale)),
    }));
    if (!this.pair) return looks;
    const angle = { ...ANGLES, colours: SIGNED, detail: "A − B", valueAt: this.pair.phase };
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
    return { unit: "", colours: GREY, range, isLog, valueAt: valuesOf(index) };
  }

  difference(scale) {
    const valueAt = this.pair.difference(scale);
    const ends = this.cached(["difference", scale], () => linearRange(valueAt, this.volumes[0].count));
    const most = Math.max(...ends.map(Math.abs));
    const detail = `A − ${scale === 1 ? "" : `${number(scale)}·`}B, NRMSE ${number(this.pair.error(scale), 3)}`;
    return { unit: "", colours: SIGNED, range: [-most, most], detail, valueAt };
  }

  cached(key, find) {
    if (!this.ranges.has(String(key))) this.ranges.set(String(key), find());
    return this.ranges.get(String(key));
  }
}

/** The paths without their folders, unless only those tell them apart. */
function shortNames(paths) {
  const names = paths.map((path) => path.split("/").findLast(Boolean) ?? path);
  return new Set(names).size === names.length ? names : paths;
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
