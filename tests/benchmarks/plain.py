"""The plain procedures, written straight from their descriptions and sharing no code with ACEM.

The benchmarks time them, and the tests hold ACEM's fast paths to them.
"""

import numpy as np
import torch
from PIL import Image
from skimage.segmentation import slic
from sklearn.cluster import KMeans
from sklearn.metrics import homogeneity_score, pairwise_distances


def ace_masks(image):
    masks = []
    for count in (15, 50, 80):
        labels = slic(image, n_segments=count, compactness=20, sigma=1)
        new = [labels == label for label in np.unique(labels)]
        masks += [
            mask
            for mask in new
            if mask.mean() > 0.001
            and all((mask & old).sum() <= 0.5 * (mask | old).sum() for old in masks)
        ]
    return masks


def ace_patch(image, mask):
    filled = image.copy()
    filled[~mask] = 117
    rows, columns = np.nonzero(mask)
    cropped = filled[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return np.array(Image.fromarray(cropped).resize(image.shape[1::-1], Image.Resampling.BICUBIC))


@torch.no_grad()
def inception4c(googlenet, patch):
    """torchvision's own layers in float32, stopping at the layer that ACE reads."""
    x = torch.from_numpy(patch).permute(2, 0, 1)[None].contiguous() / 255
    x = (x - torch.tensor([0.485, 0.456, 0.406])[:, None, None]) / torch.tensor(
        [0.229, 0.224, 0.225]
    )[:, None, None]
    x = googlenet._transform_input(x)
    for name, layer in googlenet.named_children():
        x = layer(x)
        if name == "inception4c":
            return x.mean((2, 3))[0].numpy()


def ace_features(path, googlenet):
    """A forward pass a segment."""
    image = np.array(Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR))
    return np.stack([inception4c(googlenet, ace_patch(image, mask)) for mask in ace_masks(image)])


def ace_clusters(paths, googlenet):
    features = np.concatenate([ace_features(path, googlenet) for path in paths])
    return KMeans(25, n_init=1, random_state=0).fit_predict(features)


def kmedoids(points, count):
    distances = pairwise_distances(points.astype(np.float64))
    medoids = np.argsort(distances.sum(1), kind="stable")[:count]
    for _ in range(300):
        labels = distances[medoids].argmin(0)
        before = medoids.copy()
        for cluster in range(count):
            members = np.flatnonzero(labels == cluster)
            if len(members):
                costs = distances[np.ix_(members, members)].sum(1)
                if costs.min() < distances[medoids[cluster], members].sum() - 1e-7:
                    medoids[cluster] = members[costs.argmin()]
        if np.array_equal(before, medoids):
            break
    return labels


def cas(representations, truth):
    counts = np.linspace(2, len(truth), 50).astype(int)
    areas = [
        np.trapezoid([homogeneity_score(concept, kmedoids(points, count)) for count in counts]) / 49
        for points, concept in zip(representations.transpose(1, 0, 2), truth.T, strict=True)
    ]
    return float(np.mean(areas))
