"""Train a neural collaborative filtering recommender with Keras, and recommend to one user."""

import argparse
import csv
import io
import math
import sys
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import numpy.typing as npt
from keras import layers

BATCH_SIZE = 64
LEARNING_RATE = 1e-2
WIDTH = 16
MIN_RATINGS = 10


class Ratings(NamedTuple):
    users: npt.NDArray[np.int64]  # Numbered from 0, as are the items.
    items: npt.NDArray[np.int64]
    scores: npt.NDArray[np.float32]

    def take(self, rows: npt.NDArray[np.int64]) -> "Ratings":
        return Ratings(self.users[rows], self.items[rows], self.scores[rows])


def generate_ratings(users: int = 400, items: int = 300, count: int = 20_000) -> Ratings:
    """From 1 to 5: an item's quality, plus how well it suits the user's taste, plus noise."""
    random = np.random.default_rng(0)
    tastes, traits = random.normal(size=(users, 2)), random.normal(size=(items, 2))
    quality = random.normal(size=items)
    user, item = random.integers(users, size=count), random.integers(items, size=count)
    liking = quality[item] + (tastes[user] * traits[item]).sum(1) + random.normal(0, 0.3, count)
    return Ratings(user, item, np.clip(3 + liking / 2, 1, 5).astype(np.float32))


def number(text: str) -> float:
    """NaN for anything else. A rating has no thousands, so a comma in one is a decimal point."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def records(path: Path) -> list[tuple[int, list[str]]]:
    """Each line that is not blank, with its number, and with no spaces around its cells."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text. Save it as CSV UTF-8") from None
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [(line, cells) for line, cells in lines if any(cells)]


def read_rows(path: Path) -> list[tuple[str, str, float]]:
    """The first line may be a header. Columns after the third are ignored."""
    lines = records(path)
    first = lines[0][1] if lines else []
    if len(first) < 3:
        raise ValueError("it must start with a header or with user,item,rating")
    if math.isnan(number(first[2])):
        if any(name.lower().startswith("rating") for name in first[:2]):
            raise ValueError(f"its columns are {', '.join(first)}, and must start user,item,rating")
        del lines[0]
    rows = []
    for line, cells in lines:
        if any(cells[len(first) :]):
            raise ValueError(f"line {line} has more cells than the first. Quote any with a comma")
        user, item, rating = [*cells, "", ""][:3]
        if not user or not item:
            raise ValueError(f"line {line} lacks a user or an item. Remove totals and notes")
        if not math.isfinite(number(rating)):
            raise ValueError(
                f"line {line}: {rating!r} is not a rating. Only line 1 may be a header"
            )
        rows.append((user, item, number(rating)))
    return rows


def read_ratings(path: Path) -> tuple[Ratings, list[str], list[str]]:
    """Also gives the names of the users and of the items."""
    users: dict[str, int] = {}
    items: dict[str, int] = {}
    rows = [
        (users.setdefault(user, len(users)), items.setdefault(item, len(items)), score)
        for user, item, score in read_rows(path)
    ]
    if len(rows) < MIN_RATINGS:
        raise ValueError(f"there are {len(rows)} ratings, and at least {MIN_RATINGS} are needed")
    user_ids, item_ids, scores = zip(*rows, strict=True)
    ratings = Ratings(np.array(user_ids), np.array(item_ids), np.array(scores, np.float32))
    return ratings, list(users), list(items)


def build_model(users: int, items: int, width: int = WIDTH) -> keras.Model:
    """A matrix factorisation and a perceptron side by side, each with embeddings of its own."""
    user, item = keras.Input((), dtype="int64"), keras.Input((), dtype="int64")

    def embed() -> list[keras.KerasTensor]:
        return [layers.Embedding(users, width)(user), layers.Embedding(items, width)(item)]

    factors = layers.Multiply()(embed())
    hidden = layers.Dense(2 * width, "relu")(layers.Concatenate()(embed()))
    hidden = layers.Dense(width, "relu")(hidden)
    return keras.Model((user, item), layers.Dense(1)(layers.Concatenate()([factors, hidden])))


def main(argv: list[str] | None = None) -> tuple[float, float]:
    """Gives the error on ratings that were held out, and that of always guessing the mean."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="CSV rows that start user,item,rating")
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args(argv)
    if arguments.file:
        try:
            ratings, user_names, item_names = read_ratings(arguments.file)
        except (OSError, ValueError, csv.Error) as error:
            sys.exit(f"{arguments.file}: {error}")
    else:
        ratings = generate_ratings()
        user_names = [f"user {user}" for user in range(ratings.users.max() + 1)]
        item_names = [f"item {item}" for item in range(ratings.items.max() + 1)]

    keras.utils.set_random_seed(0)
    order = np.random.default_rng(0).permutation(len(ratings.scores))
    held_out, kept = np.split(order, [len(order) // 10])
    test, train = ratings.take(held_out), ratings.take(kept)
    mean = train.scores.mean()

    model = build_model(len(user_names), len(item_names))
    print(f"Training on {model.weights[0].value.device}")
    model.compile(keras.optimizers.Adam(LEARNING_RATE), "mse")
    model.fit(train[:2], train.scores - mean, BATCH_SIZE, arguments.epochs, verbose=2)

    error_found = math.sqrt(model.evaluate(test[:2], test.scores - mean, BATCH_SIZE, verbose=0))
    baseline = math.sqrt(np.mean((test.scores - mean) ** 2))
    print(f"Held-out RMSE: {error_found:.3f}. Guessing the mean gives {baseline:.3f}.")

    unrated = np.setdiff1d(np.arange(len(item_names)), ratings.items[ratings.users == 0])
    predicted = mean + model((np.zeros_like(unrated), unrated)).numpy()[:, 0]
    print(f"For {user_names[0]}:")
    for best in np.argsort(-predicted)[:5]:
        print(f"  {item_names[unrated[best]]}: {predicted[best]:.1f}")
    return error_found, baseline


if __name__ == "__main__":
    main()
