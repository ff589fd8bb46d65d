#include "runtime/plan/edges.h"

#include <algorithm>
#include <bit>

#include "runtime/ir/arithmetic.h"
#include "runtime/plan/edge_set.h"
#include "runtime/plan/expansions.h"
#include "runtime/plan/rewriter.h"
#include "runtime/plan/steady_edge.h"

namespace tilebound::plan {
namespace {

using enum ir::OpKind;

/// A loop is built again when its body gives a carried tile an edge; nested loops multiply that.
constexpr size_t kMostOpsBuilt = 2'000'000;

/// Whether the op gives 0 where all its operands are 0.
bool keeps_zero(ir::OpKind kind) {
  return kind == Cast || kind == Negate || kind == Abs || kind == Add || kind == Sub ||
         kind == Mul || kind == Min || kind == Max || kind == Fma;
}

template <typename Predicate>
Edges edges_where(Edges edges, const Predicate& predicate) {
  std::erase_if(edges, [&](const Edge& edge) { return !predicate(edge); });
  return edges;
}

class EdgeResolver : public Rewriter {
 public:
  explicit EdgeResolver(const ir::Program& program)
      : Rewriter(program), symbolic_(program, context_), edges_(program.types.size()) {}

 private:
  /// Edges belong to the source's values, because the builder may give two of those one new value.
  /// Their own parts are values of the new program.
  Edges& edges_of(ir::Value value) { return edges_[value.id]; }
  const Structure& structure() const { return symbolic_.structure(); }
  const ir::Shape& shape_of(ir::Value value) const { return source().type_of(value).shape; }

  void rewrite(const ir::Op& op) override {
    switch (op.kind) {
      case Load:
      case Store:
      case Atomic: return rewrite_access(op);
      case Pad:
        return bind(op.result(),
                    pad(mapped(op.operands[0]), edges_of(op.operands[0]), mapped(op.operands[1])));
      case Present: return bind(op.result(), present(op.operands[0]));
      case Reduce:
      case ArgMax:
      case ArgMin:
      case ReduceWith: return rewrite_reduction(op);
      case Scan:
      case ScanWith: return rewrite_scan(op);
      case Sort: return rewrite_sort(op);
      case Dot: return rewrite_dot(op);
      case Print: return rewrite_print(op);
      case If: return rewrite_if(op);
      case For:
      case Loop: return rewrite_loop(op);
      default: break;
    }
    copy(op);
    if (ir::is_elementwise(op.kind)) {
      edges_of(op.result()) = elementwise_edges(op);
    } else if (moves_lanes(op.kind)) {
      edges_of(op.result()) =
          follow_lanes(builder(), edges_of(op.operands[0]), translate(op), shape_of(op.result()));
    } else if (op.kind == Concat) {
      edges_of(op.result()) = concat_edges(op);
    }
  }

  ir::Value pad(ir::Value tile, Edges edges, ir::Value filler) {
    if (builder().constant_of(filler) == ir::Bits{0})
      std::erase_if(edges, [](const Edge& edge) { return edge.hides_zeros; });
    if (edges.empty()) return tile;
    return builder().pure(Pad, {tile, filler}, builder().type_of(tile),
                          ir::Padding{bounds_of(edges)});
  }

  ir::Value present(ir::Value tile) {
    const ir::Value all = builder().broadcast(builder().boolean(true), shape_of(tile));
    return pad(all, forget_zeros(edges_of(tile)), builder().boolean(false));
  }

  ir::Value pad_with_identity(ir::Value tile, ir::OpKind combiner) {
    const ir::DType dtype = source().type_of(tile).dtype;
    return pad(mapped(tile), edges_of(tile),
               builder().constant(dtype, ir::identity_of(combiner, dtype)));
  }

  Edges elementwise_edges(const ir::Op& op) {
    Edges edges;
    for (const ir::Value operand : op.operands) add_edges(edges, edges_of(operand));
    for (Edge& edge : edges) {
      edge.hides_zeros =
          keeps_zero(op.kind) && std::ranges::all_of(op.operands, [&](ir::Value operand) {
            const Edge* own = find_edge(edges_of(operand), edge.bound);
            return own != nullptr && own->hides_zeros;
          });
    }
    return edges;
  }

  Edges concat_edges(const ir::Op& op) {
    const int axis = op.as<ir::Along>().axis;
    const auto resized = [&](ir::Value part) {
      if (std::ranges::any_of(edges_of(part), [&](const Edge& edge) { return edge.cuts(axis); })) {
        throw needs_pad(builder(), "this concat joins tiles along an axis that has an edge");
      }
      return resize_axis(builder(), edges_of(part), axis, shape_of(op.result())[axis]);
    };
    const Edges first = resized(op.operands[0]);
    const Edges second = resized(op.operands[1]);
    if (first.empty() != second.empty() &&
        std::ranges::any_of(first.empty() ? second : first, &Edge::is_whole_tile)) {
      throw needs_pad(builder(), "this concat joins a tile that may be absent to one that is not");
    }
    return merge(first, second);
  }

  void rewrite_access(const ir::Op& op) {
    ir::Op translated = translate(op);
    const auto& original = op.as<ir::Access>();
    Edges inherited;
    for (const ir::AccessAxis& axis : original.axes)
      add_edges(inherited, edges_of(axis.bound.start));
    if (op.kind == Atomic) {
      for (const ir::Value operand : op.operands) add_edges(inherited, edges_of(operand));
      add_edges(inherited, edges_of(original.mask.lanes));
    }
    for (int axis = 0; axis < std::ssize(original.shape); ++axis)
      require_agreement(builder(), inherited, axis);
    auto& access = translated.as<ir::Access>();
    access.inherited = bounds_of(inherited);

    Edges edges = inherited;
    for (size_t k = 0; k < access.axes.size() && !access.shape.empty(); ++k) {
      if (access.axes[k].faults) continue;
      add_edges(edges, edges_of_axis(op, original.axes[k].bound));
    }
    for (Edge& edge : edges) edge.hides_zeros = true;
    add(op, std::move(translated));
    if (op.kind != Store) edges_of(op.result()) = std::move(edges);
  }

  /// `bound` is the source's, of the access `op`.
  Edges edges_of_axis(const ir::Op& op, const ir::Bound& bound) {
    const ir::Shape& index_shape = shape_of(bound.start);
    unsigned index_axes = 0;
    for (int axis = 0; axis < std::ssize(index_shape); ++axis) {
      if (structure().varies_along(bound.start, axis)) index_axes |= 1U << axis;
    }
    if (!index_shape.empty() && index_axes == 0) index_axes = 1;
    Edges edges;
    for (const Side side : {Side::Low, Side::High}) {
      if (check_of(bound, side) == ir::Check::Proven) continue;
      Edge edge{
          .bound = {.start = mapped(bound.start), .lane_axis = bound.lane_axis, .step = bound.step},
          .index_axes = index_axes};
      ir::Value limit = mapped(limit_of(bound, side));
      if (index_axes == 0 && !structure().is_top_level(limit_of(bound, side))) {
        Site site(symbolic_, op);
        if (const ir::Value distance = steady_distance(
                site, bound, side, builder(), [this](ir::Value value) { return mapped(value); })) {
          edge.bound.start = builder().integer(0);
          limit = distance;
        }
      }
      (side == Side::Low ? edge.bound.lower : edge.bound.upper) = limit;
      edges.push_back(edge);
    }
    return edges;
  }

  static int axis_of(const ir::Op& op) {
    const auto* fold = std::get_if<ir::Fold>(&op.attribute);
    return fold != nullptr ? fold->axis : op.as<ir::Along>().axis;
  }

  void rewrite_reduction(const ir::Op& op) {
    const ir::Value tile = op.operands[0];
    const int axis = axis_of(op);
    for (int each = 0; each < std::ssize(shape_of(tile)); ++each) {
      if (axis == each || axis == ir::kAllAxes) require_agreement(builder(), edges_of(tile), each);
    }
    if (op.kind == Reduce) {
      const ir::OpKind combiner = op.as<ir::Fold>().combiner;
      bind(op.result(), reduce(builder(), pad_with_identity(tile, combiner), axis, combiner));
    } else if (op.kind == ReduceWith) {
      bind(op.result(), reduce_with(builder(), {mapped(tile), present(tile)}, axis,
                                    mapped(op.operands[1]), combiner_of(op)));
    } else {
      const ir::OpKind combiner = op.kind == ArgMax ? Max : Min;
      bind(op.result(), first_extreme(builder(), {pad_with_identity(tile, combiner), present(tile)},
                                      axis, combiner));
    }
    edges_of(op.result()) =
        axis == ir::kAllAxes ? Edges{} : drop_axis(builder(), edges_of(tile), shape_of(tile), axis);
  }

  void rewrite_scan(const ir::Op& op) {
    const ir::Value tile = op.operands[0];
    require_agreement(builder(), edges_of(tile), axis_of(op));
    if (op.kind == Scan) {
      const ir::Value padded = pad_with_identity(tile, op.as<ir::Fold>().combiner);
      bind(op.result(), builder().pure(Scan, {padded}, builder().type_of(padded), op.attribute));
    } else {
      bind(op.result(), scan_with(builder(), {mapped(tile), present(tile)}, axis_of(op),
                                  mapped(op.operands[1]), combiner_of(op)));
    }
    edges_of(op.result()) = forget_zeros(edges_of(tile));
  }

  Combiner combiner_of(const ir::Op& op) {
    return [this, &op](ir::Value a, ir::Value b) {
      return apply_to_lanes(builder(), source(), op.regions[0], a, b,
                            [this](ir::Value outer) { return mapped(outer); });
    };
  }

  void rewrite_sort(const ir::Op& op) {
    const ir::Value tile = op.operands[0];
    const auto& order = op.as<ir::Order>();
    require_agreement(builder(), edges_of(tile), order.axis);
    Edges edges = forget_zeros(edges_of(tile));
    const Edges cutting =
        edges_where(edges, [&](const Edge& edge) { return edge.cuts(order.axis); });
    if (std::ranges::any_of(cutting, [](const Edge& edge) { return edge.index_axes != 0; })) {
      throw needs_pad(builder(), "this sort runs along an index tile that may fall outside");
    }
    const Sorted sorted = sort(builder(), {mapped(tile), present(tile)}, order);
    if (order.keep != 0) {
      edges = resize_axis(builder(), edges, order.axis, order.keep);
      if (!cutting.empty())
        edges.push_back({.bound = edge_after_present_lanes(cutting, shape_of(tile), order.axis)});
    }
    bind(op.results, {sorted.values, sorted.lanes});
    for (const ir::Value value : op.results) edges_of(value) = edges;
  }

  /// The edge of an axis whose present lanes have all moved to its front.
  ir::Bound edge_after_present_lanes(const Edges& cutting, const ir::Shape& shape, int axis) {
    ir::Value first = builder().integer(0);
    ir::Value end = builder().integer(shape[axis]);
    for (const Edge& edge : cutting) {
      ir::Value& side = edge.is_leading() ? first : end;
      side =
          builder().binary(edge.is_leading() ? Max : Min, side, distance_to(builder(), edge.bound));
    }
    return {.start = first, .lane_axis = axis, .step = 1, .upper = end};
  }

  // An absent lane of either operand must meet a 0 in the other too, which might hold a NaN there.
  void rewrite_dot(const ir::Op& op) {
    const Edges& left = edges_of(op.operands[0]);
    const Edges& right = edges_of(op.operands[1]);
    const auto contracted = [&](const Edges& edges, int axis) {
      return edges_where(edges,
                         [&](const Edge& edge) { return edge.cuts(axis) || edge.is_whole_tile(); });
    };
    const auto zeroed = [&](size_t k, const Edges& own, const Edges& other) {
      const int axis = k == 0 ? 1 : 0;
      const ir::Shape& from = shape_of(op.operands[1 - k]);
      const ir::Op flip{.kind = Permute, .attribute = ir::Permutation{{1, 0}}};
      const Edges across =
          follow_lanes(builder(), contracted(other, 1 - axis), flip, {from[1], from[0]});
      Edges edges = contracted(own, axis);
      const Edges foreign =
          resize_axis(builder(), across, 1 - axis, shape_of(op.operands[k])[1 - axis]);
      Edges all = own;
      add_edges(all, foreign);
      if (k == 0) require_agreement(builder(), all, axis);
      if (k == 1) require_agreement(builder(), own, axis);
      add_edges(edges, edges_where(foreign, [&](const Edge& edge) {
                  return edge.bound.lane_axis == ir::kNoAxis ||
                         std::ranges::none_of(own, [&](const Edge& equal) {
                           return equal.bound.lane_axis == axis &&
                                  equal.is_leading() == edge.is_leading();
                         });
                }));
      return pad(mapped(op.operands[k]), edges,
                 builder().constant(source().type_of(op.operands[k]).dtype, 0));
    };
    ir::Op translated = translate(op);
    translated.operands[0] = zeroed(0, left, right);
    translated.operands[1] = zeroed(1, right, left);
    add(op, std::move(translated));

    const ir::Shape& shape = shape_of(op.result());
    Edges edges = forget_zeros(edges_of(op.operands[2]));
    add_edges(edges, resize_axis(builder(), left, 1, shape[1]));
    add_edges(edges, resize_axis(builder(), right, 0, shape[0]));
    edges_of(op.result()) = std::move(edges);
  }

  void rewrite_print(const ir::Op& op) {
    ir::Op translated = translate(op);
    translated.operands[0] =
        pad(translated.operands[0], forget_zeros(elementwise_edges(op)), builder().boolean(false));
    add(op, std::move(translated));
  }

  /// The edges of a tile that has `a` on one path and `b` on another. Where only one path has an
  /// edge on some side, the other takes it; where both have, they must agree.
  Edges merge(const Edges& a, const Edges& b) {
    for (const auto& [own, other] : {std::pair{&a, &b}, std::pair{&b, &a}}) {
      for (const Edge& edge : *own) {
        if (find_edge(*other, edge.bound) != nullptr) continue;
        const auto peer = std::ranges::find_if(*other, [&](const Edge& candidate) {
          return candidate.bound.lane_axis == edge.bound.lane_axis &&
                 candidate.index_axes == edge.index_axes &&
                 candidate.is_leading() == edge.is_leading();
        });
        if (peer == other->end()) continue;
        if (edge.index_axes != 0)
          throw needs_pad(builder(), "the tiles that meet here come from different index tiles");
        require_agreement(builder(), *peer, edge);
      }
    }
    Edges merged = a;
    add_edges(merged, b);
    return forget_zeros(std::move(merged));
  }

  /// The edges of `yield`, which must not depend on anything in the region that is still open.
  Edges leaving_edges(const ir::Op& op, ir::Value yield) {
    for (const Edge& edge : edges_of(yield)) {
      const bool moves = builder().depth_of(edge.bound.start) == builder().depth() ||
                         builder().depth_of(edge.limit()) == builder().depth();
      if (!moves && std::popcount(edge.index_axes) < 2) continue;
      const ir::Op* definition = structure().definition(yield);
      builder().location = definition != nullptr ? definition->location : op.location;
      const std::string& name = source().names[yield.id];
      const std::string subject = name.empty() ? "this tile" : "`" + name + "`";
      if (!moves)
        throw needs_pad(
            builder(),
            subject +
                " comes from an index tile that varies along several axes and may fall outside");
      throw needs_pad(
          builder(),
          op.kind == If
              ? subject + " leaves an `if` with an edge that only its branch knows"
              : subject + " is carried round a loop, and its edge moves from trip to trip");
    }
    return forget_zeros(edges_of(yield));
  }

  void finish(const ir::Op& op, std::vector<ir::Region> regions, const std::vector<Edges>& first,
              const std::vector<Edges>& second) {
    builder().location = op.location;
    for (size_t k = 0; k < op.results.size(); ++k)
      edges_of(op.results[k]) = merge(first[k], second[k]);
    ir::Op translated = translate(op);
    bind(op.results, builder().add(op.kind, std::move(translated.operands), types_of(op.results),
                                   std::move(translated.attribute), std::move(regions)));
  }

  void rewrite_if(const ir::Op& op) {
    std::vector<ir::Region> regions;
    std::vector<std::vector<Edges>> yielded;
    for (const ir::Region& region : op.regions) {
      open(op, region);
      rewrite_ops(region);
      yielded.emplace_back();
      for (const ir::Value yield : region.yields)
        yielded.back().push_back(leaving_edges(op, yield));
      regions.push_back(close(region));
    }
    finish(op, std::move(regions), yielded[0], yielded[1]);
  }

  void rewrite_loop(const ir::Op& op) {
    const ir::Region& body = op.regions[0];
    std::vector<Edges> initial;
    for (const ir::Value operand : op.operands) initial.push_back(forget_zeros(edges_of(operand)));
    std::vector<Edges> carried = initial;
    for (bool is_settled = false; !is_settled;) {
      if (builder().op_count() > kMostOpsBuilt) {
        throw Error(ErrorCode::Limit, "following edges through these loops takes over {} steps",
                    kMostOpsBuilt)
            .at(op.location);
      }
      open(op, body);
      const size_t first = body.arguments.size() - carried.size();
      for (size_t k = 0; k < carried.size(); ++k) edges_of(body.arguments[first + k]) = carried[k];
      rewrite_ops(body);
      is_settled = true;
      std::vector<Edges> yielded;
      for (size_t k = 0; k < carried.size(); ++k) {
        const size_t known = carried[k].size();
        add_edges(carried[k], yielded.emplace_back(leaving_edges(op, body.yields[k])));
        is_settled &= carried[k].size() == known;
      }
      ir::Region region = close(body);
      if (is_settled) finish(op, {std::move(region)}, initial, yielded);
    }
  }

  prover::Context context_;
  Symbolic symbolic_;
  std::vector<Edges> edges_;
};

}  // namespace

ir::Program resolve_edges(const ir::Program& program) { return EdgeResolver(program).run(); }

}  // namespace tilebound::plan
