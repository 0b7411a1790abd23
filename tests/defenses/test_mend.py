import torch
from graphs import dense_adjacency, edge_set, small_graph
from torch.nn.functional import normalize
from torch_geometric.data import Data

from graphward.attacks import DICE
from graphward.defenses import Jaccard, Mend, Talos, mend
from graphward.defenses.stand_ins import stand_in
from graphward.graph.edges import locate, pairs_of
from graphward.graph.embedding import diffuse, embedding
from graphward.graph.nearest import approximately_nearest, nearest


def test_scores_equal_the_formula_written_edge_by_edge():
    data = small_graph(60)
    z, matrix, pairs = embedding(data.x, Mend.rank).double(), dense_adjacency(data), pairs_of(data).T.tolist()
    walks = torch.linalg.inv(torch.eye(60) - 0.5 * matrix / matrix.sum(1, keepdim=True).clamp(min=1))
    diffused = normalize(walks @ z)

    def standardised(values):
        return (torch.stack(values) - torch.stack(values).mean()) / torch.stack(values).std(correction=0)

    first = standardised([diffused[u] @ diffused[v] for u, v in pairs])
    trust = {}
    for (u, v), value in zip(pairs, torch.sigmoid(2 * (first - first.sort().values[len(pairs) // 4])), strict=True):
        trust[u, v] = trust[v, u] = value
    sent = {(u, v): z[u] for u, v in trust}
    for _ in range(2):
        sent = {
            (u, v): normalize(
                z[u] + sum(0.7 * trust[w, u] * sent[w, u] for w, to in trust if to == u and w != v), dim=0
            )
            for u, v in trust
        }
    expected = first + standardised([sent[u, v] @ sent[v, u] for u, v in pairs])
    torch.testing.assert_close(Mend().pair_scores(data, pairs_of(data)).double(), expected, atol=0.06, rtol=0)


def test_scores_use_no_labels_and_find_inserted_edges_better_than_talos():
    data = small_graph(1000, features=300, classes=5)
    attacked = DICE(insert_share=1)(data, 600).apply(data)
    bare = Data(x=attacked.x, edge_index=attacked.edge_index)
    assert torch.equal(Mend().score(bare), Mend().score(attacked))
    inserted = locate(pairs_of(data), attacked.edge_index, 1000) < 0
    caught = [inserted[defense.score(bare).argsort()[:1200]].sum() for defense in (Mend(), Talos())]
    assert caught[0] > caught[1]


def test_it_links_each_node_to_its_nearest_neighbours():
    data = small_graph()
    mended = Mend(edges_removed=0, neighbours=5)(data)
    diffused = diffuse(embedding(data.x, Mend.rank), data.edge_index, None, mend.LINKING_STEP)
    near = (diffused @ diffused.T).fill_diagonal_(-2).topk(5).indices
    links = {(node, other) for node in range(200) for other in near[node].tolist()}
    assert edge_set(mended) == edge_set(data) | links | {link[::-1] for link in links}


def test_the_approximate_search_finds_most_true_neighbours():
    data = small_graph(3000, features=300, classes=5)
    points = diffuse(embedding(data.x, Mend.rank), data.edge_index, None, mend.LINKING_STEP)
    exact, found = nearest(points, 10), approximately_nearest(points, 10)
    assert (exact[:, :, None] == found[:, None]).any(2).float().mean() > 0.7


def test_a_stand_in_gives_the_real_defenses_graph_and_a_gradient():
    data = small_graph()
    attacked = DICE()(data, 100).apply(data)
    for defense in (Jaccard(threshold=0.1), Talos(alpha=0.3, edges_removed=0.2), Mend(edges_removed=0.2, neighbours=5)):
        purified, weight = defense.purify(attacked), torch.ones(attacked.num_edges, requires_grad=True)
        edge_index, weights = stand_in(purified.fitted, attacked)(attacked.edge_index, weight)
        assert edge_set(Data(edge_index=edge_index[:, weights > 0.5])) == edge_set(purified.data)
        assert torch.autograd.grad(weights.sum(), weight)[0].any()


def test_all_pair_scores_foretell_the_scores_of_new_edges():
    data = small_graph(400)
    made = DICE(insert_share=1)(data, 40)
    attacked = made.apply(data)
    for defense in (Jaccard(), Talos(alpha=0.3), Mend()):
        real = defense.pair_scores(attacked, pairs_of(attacked))[locate(pairs_of(attacked), made.flips, 400)]
        assert torch.corrcoef(torch.stack([defense.all_pair_scores(data)[tuple(made.flips)], real]))[0, 1] > 0.95


def test_a_fitted_mend_links_fewer_neighbours_in_a_much_smaller_graph():
    data = small_graph(400)
    fitted = Mend(edges_removed=0, neighbours=20).purify(data).fitted
    part = data.subgraph(torch.arange(40))
    assert 0 < fitted(part).num_edges - part.num_edges <= 2 * 2 * 40
