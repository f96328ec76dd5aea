"""One of two ranks of three trainings on gloo: python distributed_rank.py FOLDER RANK"""

import json
import os
import sys

import torch
from torch.distributed.fsdp import fully_shard
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

from confusion_atlas import AtlasError, Recorder
from confusion_atlas.lightning import AtlasCallback
from lightning_net import QUICK, fit
from tiny_net import Tiny
from worlds import tensors

folder, rank, report = sys.argv[1], int(sys.argv[2]), {}
os.environ |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "LOCAL_RANK": str(rank)}
torch.distributed.init_process_group("gloo", f"file://{folder}/rendezvous", world_size=2, rank=rank)

model, dataset = torch.nn.parallel.DistributedDataParallel(Tiny()), TensorDataset(*tensors("train", 10))
loader = DataLoader(dataset, 25, sampler=DistributedSampler(dataset))
own_share = DataLoader(dataset, 25, sampler=range(rank, 60, 2))
optimiser = torch.optim.SGD(model.parameters(), 0.05)
record, report["recorded"] = Recorder(model, loader, own_share, out=f"{folder}/run"), []
for epoch in range(2):
    for inputs, labels in loader:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimiser.step()
    report["recorded"].append(record(epoch))

options = {"strategy": "ddp", "devices": 2}
module, plain = fit([AtlasCallback(f"{folder}/lightning", **QUICK)], **options), fit(**options).state_dict()
report["identical"] = all(torch.equal(values, plain[name]) for name, values in module.state_dict().items())
report["hits"] = module.seen[2, 0]

try:
    Recorder(fully_shard(Tiny(), mesh=torch.distributed.init_device_mesh("cpu", (2,))), loader, out=f"{folder}/sharded")
except AtlasError as error:
    report["sharded"] = str(error)
torch.distributed.barrier()
print(json.dumps(report))
