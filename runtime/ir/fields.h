// The fields of each attribute, listed once for the printer, the parser and the operand walk.
#pragma once

#include <array>
#include <concepts>
#include <tuple>

#include "runtime/ir/program.h"

namespace tilebound::ir {

template <typename Record, typename Member>
struct Field {
  const char* name;
  Member Record::* member;
};
template <typename Record, typename Member>
Field(const char*, Member Record::*) -> Field<Record, Member>;

/// A tuple of `Field`s.
template <typename Record>
inline constexpr auto kFields = nullptr;

template <>
inline constexpr auto kFields<Bound> =
    std::tuple{Field{"start", &Bound::start}, Field{"lane_axis", &Bound::lane_axis},
               Field{"step", &Bound::step},   Field{"lower", &Bound::lower},
               Field{"upper", &Bound::upper}, Field{"low", &Bound::low},
               Field{"high", &Bound::high}};
template <>
inline constexpr auto kFields<Interval> =
    std::tuple{Field{"axis", &Interval::axis}, Field{"first", &Interval::first},
               Field{"end", &Interval::end}, Field{"multiple", &Interval::multiple}};
template <>
inline constexpr auto kFields<Mask> =
    std::tuple{Field{"guard", &Mask::guard}, Field{"intervals", &Mask::intervals},
               Field{"lanes", &Mask::lanes}};
template <>
inline constexpr auto kFields<AccessAxis> =
    std::tuple{Field{"bound", &AccessAxis::bound}, Field{"stride", &AccessAxis::stride},
               Field{"faults", &AccessAxis::faults}};
template <>
inline constexpr auto kFields<Placement> =
    std::tuple{Field{"threads", &Placement::threads}, Field{"registers", &Placement::registers},
               Field{"width", &Placement::width}};
template <>
inline constexpr auto kFields<Access> =
    std::tuple{Field{"tensor", &Access::tensor},         Field{"shape", &Access::shape},
               Field{"offset", &Access::offset},         Field{"axes", &Access::axes},
               Field{"inherited", &Access::inherited},   Field{"mask", &Access::mask},
               Field{"atomic", &Access::atomic},         Field{"placement", &Access::placement},
               Field{"index_bits", &Access::index_bits}, Field{"vector_axis", &Access::vector_axis},
               Field{"align", &Access::align},           Field{"vector", &Access::vector}};
template <>
inline constexpr auto kFields<Padding> =
    std::tuple{Field{"edges", &Padding::edges}, Field{"mask", &Padding::mask}};
template <>
inline constexpr auto kFields<Range> = std::tuple{
    Field{"name", &Range::name}, Field{"start", &Range::start}, Field{"stop", &Range::stop},
    Field{"step", &Range::step}, Field{"count", &Range::count}};
template <>
inline constexpr auto kFields<Grid> = std::tuple{Field{"ranges", &Grid::ranges},
                                                 Field{"condition", &Grid::condition},
                                                 Field{"is_helper", &Grid::is_helper},
                                                 Field{"is_points", &Grid::is_points},
                                                 Field{"threads", &Grid::threads},
                                                 Field{"stages", &Grid::stages},
                                                 Field{"group", &Grid::group},
                                                 Field{"cluster", &Grid::cluster},
                                                 Field{"shares_tiles", &Grid::shares_tiles}};
template <>
inline constexpr auto kFields<Literal> = std::tuple{Field{"bits", &Literal::bits}};
template <>
inline constexpr auto kFields<Permutation> = std::tuple{Field{"order", &Permutation::order}};
template <>
inline constexpr auto kFields<Window> =
    std::tuple{Field{"starts", &Window::starts}, Field{"steps", &Window::steps}};
template <>
inline constexpr auto kFields<Along> = std::tuple{Field{"axis", &Along::axis}};
template <>
inline constexpr auto kFields<Fold> =
    std::tuple{Field{"axis", &Fold::axis}, Field{"combiner", &Fold::combiner}};
template <>
inline constexpr auto kFields<Order> =
    std::tuple{Field{"axis", &Order::axis}, Field{"descending", &Order::descending},
               Field{"keep", &Order::keep}};
template <>
inline constexpr auto kFields<Product> = std::tuple{Field{"allow_tf32", &Product::allow_tf32}};
template <>
inline constexpr auto kFields<Message> = std::tuple{
    Field{"text", &Message::text}, Field{"labels", &Message::labels}, Field{"fix", &Message::fix},
    Field{"source", &Message::source}, Field{"site", &Message::site}};
template <>
inline constexpr auto kFields<ContentFact> =
    std::tuple{Field{"kind", &ContentFact::kind}, Field{"tensor", &ContentFact::tensor},
               Field{"is_assumed", &ContentFact::is_assumed}, Field{"text", &ContentFact::text}};
template <>
inline constexpr auto kFields<Tensor> = std::tuple{
    Field{"name", &Tensor::name},       Field{"dtype", &Tensor::dtype},
    Field{"kind", &Tensor::kind},       Field{"address", &Tensor::address},
    Field{"lengths", &Tensor::lengths}, Field{"strides", &Tensor::strides},
    Field{"storage", &Tensor::storage}, Field{"starts_as_zeros", &Tensor::starts_as_zeros}};

template <typename T>
concept HasFields = !std::same_as<decltype(kFields<std::remove_const_t<T>>), const std::nullptr_t>;

template <typename T>
concept IsList = std::same_as<std::remove_const_t<T>, std::vector<typename T::value_type>>;

/// Calls `visit(name, member pointer)` for each field of `Record`.
template <HasFields Record, typename Visit>
void for_each_field(const Visit& visit) {
  std::apply([&](const auto&... field) { (visit(field.name, field.member), ...); },
             kFields<std::remove_const_t<Record>>);
}

/// The names of an enumeration's values, in order.
template <typename Enum>
inline constexpr auto kEnumNames = nullptr;
template <>
inline constexpr auto kEnumNames<Check> = std::array{"proven", "scalar", "lane"};
template <>
inline constexpr auto kEnumNames<AtomicKind> =
    std::array{"add", "max", "min", "and", "or", "xor", "exchange", "compare_exchange"};
template <>
inline constexpr auto kEnumNames<Message::Source> =
    std::array{"author", "pinned", "derived", "observed"};
template <>
inline constexpr auto kEnumNames<ContentFact::Kind> =
    std::array{"ascending", "distinct", "disjoint"};
template <>
inline constexpr auto kEnumNames<Tensor::Kind> =
    std::array{"in", "out", "inout", "scratch", "shared"};

/// An attribute of the type that `kind` takes, with every field at its default.
Attribute default_attribute(OpKind kind);

}  // namespace tilebound::ir
