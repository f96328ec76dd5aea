"""One callback in a Hugging Face Trainer: LoRA on Banking77's intents. Follow it with: confusion-atlas serve runs

It downloads a model of 90 MB. For a quick try on a CPU: python with_trainer.py --intents 8 --steps 40
"""

import argparse
from pathlib import Path

import datasets
import pandas as pd
import peft
import transformers

from confusion_atlas.transformers import AtlasCallback

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

parser = argparse.ArgumentParser()
parser.add_argument("--intents", type=int, default=77)
parser.add_argument("--steps", type=int, default=1200)
given = parser.parse_args()

tables = [pd.read_csv(Path(__file__).parent / "banking77" / f"{split}.csv") for split in ("train", "test")]
intents = list(tables[0]["category"].unique()[: given.intents])
tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)


def encoded(table):
    table = table[table["category"].isin(intents)]
    texts, labels = table["text"].tolist(), table["category"].map(intents.index).tolist()
    return datasets.Dataset.from_dict({"text": texts, "label": labels, **tokenizer(texts, truncation=True)})


transformers.set_seed(0)
model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL, id2label=dict(enumerate(intents)))
model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS", r=8))
trainer = transformers.Trainer(
    model,
    transformers.TrainingArguments(
        "banking77-checkpoints",
        max_steps=given.steps,
        learning_rate=3e-3,
        per_device_train_batch_size=16,
        per_device_eval_batch_size=32,
        eval_strategy="steps",
        eval_steps=min(given.steps // 2, 300),
        report_to="none",
    ),
    train_dataset=encoded(tables[0]),
    eval_dataset=encoded(tables[1]),
    processing_class=tokenizer,
    compute_metrics=lambda out: {"accuracy": (out.predictions.argmax(1) == out.label_ids).mean()},
    callbacks=[AtlasCallback("runs/banking77")],  # added
)
trainer.train()
