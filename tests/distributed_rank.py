"""One of two ranks of a DistributedDataParallel training: python distributed_rank.py FOLDER RANK"""

import os
import sys

import torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

from confusion_atlas import Recorder
from tiny_net import Tiny
from worlds import tensors

os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
torch.distributed.init_process_group("gloo", f"file://{sys.argv[1]}/rendezvous", world_size=2, rank=int(sys.argv[2]))
model, dataset = torch.nn.parallel.DistributedDataParallel(Tiny()), TensorDataset(*tensors("train", 10))
loader = DataLoader(dataset, 25, sampler=DistributedSampler(dataset))
optimiser = torch.optim.SGD(model.parameters(), 0.05)
record, recorded = Recorder(model, loader, out=f"{sys.argv[1]}/run"), []
for epoch in range(2):
    for inputs, labels in loader:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimiser.step()
    recorded.append(record(epoch))
torch.distributed.barrier()
torch.distributed.destroy_process_group()
print(recorded)
