"""plor categorize train|evaluate|predict"""

import argparse
import json
import sys
from dataclasses import fields
from pathlib import Path

from plor_ros.categorize.options import CLASSIFIERS, DEFAULT_WORDS, MAX_WORDS, CategorizeOptions
from plor_ros.cli import options
from plor_ros.errors import InputError

_DATA = "a folder with a folder of images for each class"
_MAX_FOLDS = 50
_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    train = actions.add_parser("train", help="learn from a folder of images for each class")
    train.set_defaults(action=_train)
    train.add_argument("data", type=Path, metavar="DATA", help=_DATA)
    options.add_training(train)
    train.add_argument(
        "--features",
        choices=DEFAULT_WORDS,
        default=CategorizeOptions.features,
        help="default: %(default)s. harris-affine is the published method",
    )
    sizes = ", ".join(f"{size} for {name}" for name, size in DEFAULT_WORDS.items())
    train.add_argument(
        "--words",
        type=options.within(int, 2, MAX_WORDS),
        nargs="+",
        default=(),
        metavar="K",
        help=f"vocabulary sizes, of which the best is kept (default: {sizes})",
    )
    train.add_argument(
        "--classifier",
        choices=CLASSIFIERS,
        default=CategorizeOptions.classifier,
        help="default: %(default)s",
    )
    train.add_argument(
        "--folds",
        type=options.within(int, 2, _MAX_FOLDS),
        default=CategorizeOptions.folds,
        metavar="N",
        help="of the cross-validation (default: %(default)s)",
    )

    evaluate = actions.add_parser("evaluate", help="confusion matrix, error rate and mean rank")
    evaluate.set_defaults(action=_evaluate)
    evaluate.add_argument("model", type=Path, metavar="MODEL")
    evaluate.add_argument("data", type=Path, metavar="DATA", help=_DATA)
    options.add_report(evaluate)
    options.add_threads(evaluate)

    predict = actions.add_parser("predict", help="print each image's path, class and probability")
    predict.set_defaults(action=_predict)
    predict.add_argument("model", type=Path, metavar="MODEL")
    predict.add_argument("images", nargs="+", metavar="IMAGE", help="an image or a folder of them")


def run(arguments: argparse.Namespace) -> None:
    from plor_ros.vision.allocator import keep_freed_memory

    keep_freed_memory()
    arguments.action(arguments)


def _train(arguments: argparse.Namespace) -> None:
    from plor_ros.categorize.training import train_categorizer
    from plor_ros.cli.progress import ProgressBars
    from plor_ros.evaluation.categories import Validation
    from plor_ros.io.class_folders import ClassFolders
    from plor_ros.io.model_file import save_model
    from plor_ros.io.outputs import check_output_file

    data = ClassFolders(arguments.data)
    check_output_file(arguments.output, data.files)
    chosen = {field.name: getattr(arguments, field.name) for field in fields(CategorizeOptions)}
    with ProgressBars() as progress:
        model, notes = train_categorizer(data, CategorizeOptions(**chosen), progress)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    save_model(model, arguments.output)
    options.print_notes(notes)
    print(f"{arguments.output}: a {model.preset} categorizer of {', '.join(model.classes)}\n")
    print(Validation.of(model).size_table())


def _evaluate(arguments: argparse.Namespace) -> None:
    from plor_ros.categorize.categorizer import Categorizer
    from plor_ros.cli.progress import ProgressBars
    from plor_ros.errors import naming
    from plor_ros.evaluation import categories
    from plor_ros.evaluation.page import FILE_NAME
    from plor_ros.evaluation.tables import confusion_table
    from plor_ros.io.class_folders import ClassFolders
    from plor_ros.io.outputs import check_output_file

    categorizer = Categorizer.load(arguments.model)
    with naming(arguments.model):
        validation = categories.Validation.of(categorizer.model)
    data = ClassFolders(arguments.data)
    if arguments.output:
        check_output_file(arguments.output / FILE_NAME, [arguments.model, *data.files])
    with ProgressBars() as progress:
        scored = categories.score_categorizer(categorizer, data, arguments.threads, progress)
    options.print_notes(scored.notes)
    if arguments.output:
        title = f"{arguments.model.name} on {data.name}"
        page = categories.report_page(title, categorizer.model, scored, validation)
        print("report:", page.save(arguments.output), file=sys.stderr)
    measures = scored.measures
    if arguments.json:
        print(json.dumps(measures.as_json() | {"mean_probability": scored.mean_probability}))
    else:
        print(confusion_table(measures.classes, measures.answers, measures.confusion), end="\n\n")
        print(categories.class_table(measures))


def _predict(arguments: argparse.Namespace) -> None:
    from plor_ros.categorize.categorizer import Categorizer
    from plor_ros.io.images import read_image
    from plor_ros.io.listing import list_files

    categorizer = Categorizer.load(arguments.model)
    for given in arguments.images:
        paths = list_files(Path(given), nested=True) if Path(given).is_dir() else [given]
        if not paths:
            raise InputError(f"{given}: the folder holds no image")
        for path in paths:
            answer = categorizer.categorize(read_image(Path(path)))
            print(str(path).translate(_ESCAPES), answer.name, f"{answer.probability:.4f}", sep="\t")
