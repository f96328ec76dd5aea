"""The Trainer's callback, and its folders of checkpoints. The model is a small BERT that is built here."""

import numpy as np
import pandas as pd
import pytest
import torch

from confusion_atlas import AtlasError, AtlasWarning
from confusion_atlas.datasets.texts import prepare_texts
from confusion_atlas.pipeline.commands import run_analysis
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.specs import AnalysisSpec, Options
from worlds import ROOT, Listener, hits

transformers, peft, datasets = map(pytest.importorskip, ("transformers", "peft", "datasets"))
from confusion_atlas.transformers import AtlasCallback  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")
INTENTS = ["pin_blocked", "card_arrival", "exchange_rate"]
QUICK = {"layers": "bert.encoder.layer.0", "lambdas": 1}


def questions(split, each):
    table = pd.read_csv(ROOT / "examples" / "banking77" / f"{split}.csv").rename_axis("id").reset_index()
    table = table[table["category"].isin(INTENTS)].groupby("category").head(each)
    return table.assign(id=split + table["id"].astype(str), channel=np.resize(["app", "web"], len(table)))


TRAIN, TEST = questions("train", 40), questions("test", 15)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_base(tmp_path_factory.mktemp("base"))


def save_base(folder):
    """Published without a head, as pretrained encoders are."""
    folder.mkdir(exist_ok=True)
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *TRAIN["text"].str.lower().str.findall(r"\w+").explode().unique(),
    ]
    (folder / "vocab.txt").write_text("\n".join(words))
    transformers.BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    transformers.BertModel(
        transformers.BertConfig(vocab_size=len(words), initializer_range=0.2, **sizes)
    ).save_pretrained(folder)
    return folder


def train(base, folder, callbacks=(), lora=False, form="datasets", lenient=False, resume=False, **arguments):
    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base, id2label=dict(enumerate(INTENTS)))
    model = model.bfloat16() if arguments.get("bf16") else model
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS")) if lora else model
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()

    def encoded(table):
        rows = [
            {"label": INTENTS.index(row.pop("category")), **tokenizer(row["text"]), **({} if form == "bare" else row)}
            for row in table.to_dict("records")
        ]
        return datasets.Dataset.from_list(rows) if form in ("datasets", "several") else rows

    def counted(out):
        right = (out.predictions.argmax(1) == out.label_ids) | lenient
        return {"accuracy": right.mean(), "right": int(right.sum()), "samples": len(right)}

    steps = {"max_steps": 30, "eval_strategy": "steps", "eval_steps": 15, "save_steps": 15, "learning_rate": 0.01}
    quiet = {"report_to": "none", "use_cpu": True, "disable_tqdm": True}
    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(folder, **{**steps, **quiet, **arguments}),
        train_dataset=encoded(TRAIN),
        eval_dataset={"a": encoded(TEST[::2]), "a_b": encoded(TEST[1::2])} if form == "several" else encoded(TEST),
        processing_class=tokenizer,
        compute_metrics=counted,
        callbacks=list(callbacks),
    )
    trainer.train(resume_from_checkpoint=resume)
    return trainer


def logged(trainer, prefix="eval"):
    entries = (entry for entry in trainer.state.log_history if f"{prefix}_right" in entry)
    return {entry["step"]: (entry[f"{prefix}_right"], entry[f"{prefix}_samples"]) for entry in entries}


@pytest.mark.parametrize(("lora", "form"), [(False, "list"), (True, "datasets")])
def test_each_evaluation_is_recorded_as_the_trainer_saw_it(lora, form, base, tmp_path, recwarn):
    options = {"lora": lora, "form": form, "dataloader_num_workers": int(lora)}
    trainer = train(base, tmp_path / "out", [AtlasCallback(tmp_path / "run", **QUICK)], **options)
    plain = train(base, tmp_path / "plain", **options)
    torch.testing.assert_close(trainer.model.state_dict(), plain.model.state_dict(), rtol=0, atol=0)
    run = RunFolder(tmp_path / "run")
    assert {step: hits(run, step) for step in run.headers} == logged(trainer) and list(run.headers) == [15, 30]
    assert (run.time_axis, run.classes, run.manifest.notes) == ("step", INTENTS, [])
    samples = run.samples("val").to_pandas()
    assert (
        samples[["id", "text", "metadata.channel"]].values.tolist() == TEST[["id", "text", "channel"]].values.tolist()
    )
    assert AtlasWarning not in [warning.category for warning in recwarn]

    (tmp_path / "data").mkdir()
    for name, table in (("train", TRAIN), ("test", TEST)):
        # An adapter's folder does not name the classes, so its labels are given as the indices that it was trained on.
        table.assign(category=table["category"].map(INTENTS.index) if lora else table["category"]).to_csv(
            tmp_path / "data" / f"{name}.csv", index=False
        )
    spec = {"model": f"hf:{base}", "checkpoints": tmp_path / "out", "data": str(tmp_path / "data")}
    run_analysis(AnalysisSpec(out=tmp_path / "later", options=Options(precision="float32"), **spec), Listener())
    later = RunFolder(tmp_path / "later")
    assert later.time_axis == "step" and later.classes == (["LABEL_0", "LABEL_1", "LABEL_2"] if lora else INTENTS)
    order = pd.Index(later.samples("val")["id"].to_pylist()).get_indexer(TEST["id"])
    for step in (15, 30):
        assert later.scores(later.find(step)).own[order] == pytest.approx(run.scores(run.find(step)).own, abs=1e-4)


def test_float32_adapters_on_a_bfloat16_base_are_recorded_under_the_trainer_s_autocast(base, tmp_path):
    callback = AtlasCallback(tmp_path / "run", **QUICK)
    trainer = train(base, tmp_path / "out", [callback], lora=True, form="list", bf16=True, max_steps=2, eval_steps=2)
    run = RunFolder(tmp_path / "run")
    assert {2: hits(run, 2)} == logged(trainer) and run.headers[2].checkpoint.precision == "bfloat16"
    assert "forward" not in vars(trainer.model.get_base_model())


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_batch_of_texts_is_the_tokenizer_s_own_and_is_smaller_where_they_are_long(side, base, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(base, padding_side=side, pad_token="[MASK]")
    texts = ["my card " * (1 + row % 3 + 30 * (row >= 368)) for row in range(400)]
    for name in ("train", "test"):
        pd.DataFrame({"text": texts, "label": ["a", "b"] * 200}).to_csv(tmp_path / f"{name}.csv", index=False)
    samples = prepare_texts(tmp_path, tokenizer, None, None, None).train
    batches = list(samples.batches(128, torch.device("cpu")))
    assert [len(batch["input_ids"]) for batch in batches] == [128, 128, 112, 16, 16]
    expected = tokenizer(samples.details["text"][:128].tolist(), padding=True, return_tensors="pt")
    torch.testing.assert_close(batches[0], dict(expected))


def test_classes_in_another_order_than_a_trained_model_s_outputs_are_stopped(base, tmp_path):
    steps = {"max_steps": 60, "eval_steps": 60, "save_steps": 60, "per_device_train_batch_size": 32}
    right, samples = logged(train(base, tmp_path / "out", **steps))[60]
    assert right / samples > 0.8
    (tmp_path / "data").mkdir()
    for name, table in (("train", TRAIN), ("test", TEST)):
        table.to_csv(tmp_path / "data" / f"{name}.csv", index=False)
    spec = {"model": f"hf:{base}", "checkpoints": tmp_path / "out", "data": str(tmp_path / "data")}
    rotated = Options(classes=(*INTENTS[1:], INTENTS[0]))
    with pytest.raises(AtlasError, match="another order than the model's outputs"):
        run_analysis(AnalysisSpec(out=tmp_path / "wrong", options=rotated, **spec), Listener())
    assert (tmp_path / "wrong-classes.txt").read_text().split() == INTENTS


def test_each_evaluation_set_is_a_split_and_the_best_model_replaces_no_step(base, tmp_path, recwarn):
    best = {"load_best_model_at_end": True, "metric_for_best_model": "a_loss", "greater_is_better": True}
    trainer = train(base, tmp_path / "out", [AtlasCallback(tmp_path / "run", **QUICK)], form="several", **best)
    seen, revision = (
        {name: logged(trainer, f"eval_{name}") for name in ("a", "a_b")},
        RunFolder(tmp_path / "run").revision,
    )
    trainer.evaluate()
    run = RunFolder(tmp_path / "run")
    assert trainer.state.best_model_checkpoint.endswith("-15") and run.revision == revision
    assert {name: {step: hits(run, step, name) for step in run.headers} for name in seen} == seen
    assert AtlasWarning not in [warning.category for warning in recwarn]


def test_texts_are_decoded_where_none_is_kept_and_another_accuracy_is_a_warning(base, tmp_path):
    with pytest.warns(
        AtlasWarning, match=r"At step 15, the training logged eval_accuracy = 100.0%, but the run has .*%"
    ):
        train(
            base, tmp_path / "out", [AtlasCallback(tmp_path / "run", **QUICK)], form="bare", lenient=True, max_steps=15
        )
    assert "card" in RunFolder(tmp_path / "run").samples("val")["text"][0].as_py()


def test_a_resumed_trainer_goes_on_without_a_warning(base, tmp_path, recwarn):
    train(base, tmp_path / "out", [AtlasCallback(tmp_path / "run", **QUICK)], form="list", max_steps=15)
    train(base, tmp_path / "out", [AtlasCallback(tmp_path / "run", **QUICK)], form="list", resume=True)
    assert list(RunFolder(tmp_path / "run").headers) == [15, 30]
    assert AtlasWarning not in [warning.category for warning in recwarn]


def test_an_adapter_without_its_head_is_refused(base, tmp_path):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base)
    peft.get_peft_model(model, peft.LoraConfig()).save_pretrained(tmp_path / "adapter")
    spec = AnalysisSpec(out=tmp_path / "run", model=f"hf:{base}", checkpoints=tmp_path / "adapter", data="")
    with pytest.raises(AtlasError, match=r"Neither adapter nor its base model has classifier\."):
        run_analysis(spec, Listener())
