// The rule of `edge_derm/usability.py`, which explains each limit. It works on integer sums, so the
// two give the same answer.

/** Why a photo cannot be judged, in the words of `edge-derm predict`. */
export type Flaw = "blank" | "too dark" | "too bright" | "not skin" | "blurred";

export const DEFAULT_LIMITS = {
  min_contrast: 0.015,
  dark_level: 30,
  max_dark_share: 0.98,
  bright_level: 250,
  max_bright_share: 0.25,
  max_colour_cast: 1.4,
  min_skin_share: 0.05,
  min_sharpness: 1.85,
};
export type PhotoLimits = typeof DEFAULT_LIMITS;

const MOST_CELLS = 48;
const SMALLEST_AVERAGED_SIZE = 64;
const GREY_TINT = 2;
const MARGIN_DIVISORS = [16, 4];

/** The sums of red, green and blue over one square of pixels. */
type Cell = number[];

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** What is wrong with these `size` × `size` RGB bytes, if anything. */
export function flawOf(pixels: Uint8Array, size: number, limits: PhotoLimits): Flaw | undefined {
  const side = size < SMALLEST_AVERAGED_SIZE ? 1 : Math.ceil(size / MOST_CELLS);
  const area = side * side;
  const grid = cellSums(pixels, size, side);
  const cells = grid.flat();
  const count = (holds: (cell: Cell) => boolean) => cells.filter(holds).length;

  const isDark = (cell: Cell) => Math.max(...cell) <= limits.dark_level * area;
  const isBright = (cell: Cell) => cell.filter((v) => v >= limits.bright_level * area).length >= 2;
  const isSkin = (cell: Cell) =>
    Math.max(...cell) - Math.min(...cell) >= GREY_TINT * area &&
    Math.max(...cell) <= limits.max_colour_cast * cell[0];

  if (isBlank(cells.map(sum), limits.min_contrast)) return "blank";
  if (count(isDark) > limits.max_dark_share * cells.length) return "too dark";
  if (count(isBright) > limits.max_bright_share * cells.length) return "too bright";
  if (count(isSkin) < limits.min_skin_share * cells.length) return "not skin";
  const grey = grid.map((row) => row.map(sum));
  const margins = MARGIN_DIVISORS.map((divisor) => Math.floor(grey.length / divisor));
  const isSoft = margins.every((margin) => isBlurred(grey, margin, limits.min_sharpness));
  return isSoft ? "blurred" : undefined;
}

/** Rows and columns that do not fill a last cell are left out. */
function cellSums(pixels: Uint8Array, size: number, side: number): Cell[][] {
  const length = Math.floor(size / side);
  const grid = Array.from({ length }, () => Array.from({ length }, () => [0, 0, 0]));
  for (let y = 0; y < length * side; y++) {
    for (let x = 0; x < length * side; x++) {
      const cell = grid[Math.floor(y / side)][Math.floor(x / side)];
      for (let channel = 0; channel < 3; channel++) {
        cell[channel] += pixels[3 * (y * size + x) + channel];
      }
    }
  }
  return grid;
}

function isBlank(grey: number[], minContrast: number): boolean {
  const totalSquared = sum(grey) ** 2;
  const spread = grey.length * sum(grey.map((value) => value * value)) - totalSquared;
  return spread <= minContrast ** 2 * totalSquared;
}

function isBlurred(grey: number[][], margin: number, minSharpness: number): boolean {
  const inner = <T>(line: T[]) => line.slice(margin, line.length - margin);
  const rows = inner(grey).map(inner);
  const columns = rows.map((_, x) => rows.map((row) => row[x]));
  const second = [...rows, ...columns].map(secondDifferences);
  const fine = sum(second.flatMap(secondDifferences).map(Math.abs));
  const coarse = sum(second.flatMap((line) => line.slice(1, -1)).map(Math.abs));
  return fine <= minSharpness * coarse;
}

function secondDifferences(line: number[]): number[] {
  return line.slice(2).map((last, index) => line[index] + last - 2 * line[index + 1]);
}
