"""The files of one data folder, and how a name in a table leads to one of them."""

import filecmp
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from edge_derm.files import visible_files
from edge_derm.images import DICOM_SUFFIXES, IMAGE_SUFFIXES, is_image_name

_MASK_FOLDER = re.compile(
    r"(.*[ _-])?(masks?|segmentations?)([ _-].*)?|.*_roi|.*part[12]b?_groundtruth.*"
)
_MASK_NAME = re.compile(r".*[ _-](segmentation|mask|superpixels|attribute_\w+)")
# Photos, too, have such names, so these mark a mask only beside the photo that it belongs to.
_MASK_BESIDE_PHOTO = re.compile(r"(.*)[ _-](lesion|contour|seg|gt)")


def without_masks(images: list[Path], root: Path) -> list[Path]:
    stems = {image.stem.lower().removesuffix("_orig") for image in images}
    depth = len(root.parts)

    def is_mask(image: Path) -> bool:
        stem = image.stem.lower()
        beside = _MASK_BESIDE_PHOTO.fullmatch(stem)
        return bool(
            _MASK_NAME.fullmatch(stem)
            or (beside and beside[1] in stems)
            or any(_MASK_FOLDER.fullmatch(folder.lower()) for folder in image.parts[depth:-1])
        )

    return [image for image in images if not is_mask(image)]


@dataclass(frozen=True)
class ImageName:
    """A file's name, or a table's word for it, without what differs between the two."""

    folders: tuple[str, ...]
    stem: str
    suffix: str

    @classmethod
    def parse(cls, text: str) -> "ImageName":
        # macOS stores accents in file names decomposed.
        *folders, name = re.split(r"[\\/]+", unicodedata.normalize("NFC", text.strip()).casefold())
        stem, dot, ending = name.rpartition(".")
        if dot + ending not in IMAGE_SUFFIXES:
            stem, dot, ending = name, "", ""
        return cls(tuple(folders), re.sub(r"_(downsampled|orig)$", "", stem), dot + ending)

    def shared_folders(self, other: "ImageName") -> int:
        pairs = list(zip(self.folders[::-1], other.folders[::-1], strict=False))
        return next((i for i, (ours, theirs) in enumerate(pairs) if ours != theirs), len(pairs))


class Inventory:
    def __init__(self, root: Path) -> None:
        self.root = root
        files = list(visible_files(root))
        pictures = [file for file in files if is_image_name(file)]
        self.other_files = [file for file in files if not is_image_name(file)]
        self.images = without_masks(pictures, root)
        self.mask_files = sorted(set(pictures).difference(self.images))
        self.masks = len(self.mask_files)
        self._by_stem: dict[str, list[tuple[Path, ImageName]]] = defaultdict(list)
        self._by_number: dict[str, list[tuple[Path, ImageName]]] = defaultdict(list)
        self._folders: set[str] = set()
        for image in self.images:
            name = ImageName.parse(self.name_of(image))
            self._folders.update(name.folders)
            self._by_stem[name.stem].append((image, name))
            if name.stem.isdigit():
                self._by_number[name.stem.lstrip("0") or "0"].append((image, name))

    def name_of(self, image: Path) -> str:
        return "/".join(image.parts[len(self.root.parts) :])

    def has_folder_of(self, reference: str) -> bool:
        return not self._folders.isdisjoint(ImageName.parse(reference).folders[-1:])

    def find(self, reference: str, by_folder: bool = False) -> list[Path]:
        """The images that a table's cell can mean. More than one means that it is ambiguous.

        With `by_folder`, a namesake outside the folder that the cell names is another picture.
        """
        wanted = ImageName.parse(reference)
        # A spreadsheet turns the id 0042 into 42.
        candidates = self._by_stem.get(wanted.stem) or self._by_number.get(wanted.stem, [])
        if by_folder and wanted.folders and wanted.folders != (".",):
            candidates = [each for each in candidates if wanted.folders[-1] in each[1].folders]
        if len(candidates) < 2:
            return [image for image, _ in candidates]

        def fit(name: ImageName) -> tuple[int, bool, bool, bool]:
            return (
                wanted.shared_folders(name),
                bool(wanted.folders) and wanted.folders == name.folders,
                wanted.suffix == name.suffix,
                # ISIC 2020 ships each picture twice, as JPEG and as DICOM.
                name.suffix not in DICOM_SUFFIXES,
            )

        best = max(fit(name) for _, name in candidates)
        first, *others = (image for image, name in candidates if fit(name) == best)
        # Kaggle's HAM10000 holds each image folder twice.
        return [first] if all(_same_bytes(first, other) for other in others) else [first, *others]

    def not_among(self, used: set[Path]) -> Iterator[Path]:
        """The images that are neither in `used` nor a second copy of one under the same name."""
        for namesakes in self._by_stem.values():
            twins = [image for image, _ in namesakes if image in used][:2]
            for image, name in namesakes:
                is_copy = image in used or any(
                    name.suffix in DICOM_SUFFIXES or _same_bytes(image, t) for t in twins
                )
                if not is_copy:
                    yield image


def _same_bytes(first: Path, second: Path) -> bool:
    return filecmp.cmp(first, second, shallow=False)
