#include "backends/gpu/matrix/ring.h"

#include "backends/gpu/matrix/cluster.h"

namespace tilebound::gpu::matrix {

using ir::OpKind;

// A wait for parity 1 passes a new signal, so the writer finds every stage empty at first.
Ring::Ring(Block& block, const Transfer& transfer, Side side)
    : block_(block),
      transfer_(transfer),
      side_(side),
      place_(block.builder.copy(
          {block.builder.i32(0), block.builder.i32(side == Side::Writer ? 1 : 0)})) {}

Stage Ring::acquire() {
  ThreadBuilder& builder = block_.builder;
  const Registers now = builder.copy(place_);
  const Register stage = transfer_.stages == 1 ? builder.i32(0) : now[0];
  const Register wraps = builder.binary(OpKind::Equal, stage, transfer_.stages - 1);
  builder.assign(place_,
                 {builder.select(wraps, builder.i32(0), builder.binary(OpKind::Add, stage, 1)),
                  builder.select(wraps, builder.binary(OpKind::Xor, now[1], 1), now[1])});

  const Register number =
      block_.team ? builder.add(builder.binary(OpKind::Mul, block_.team, transfer_.stages), stage)
                  : stage;
  const auto place = [&](int64_t first, int64_t stride) {
    return builder.binary(OpKind::Add, builder.binary(OpKind::Mul, number, stride), first);
  };
  const Register full = place(transfer_.signals, 2 * int64_t{kSignalBytes});
  const Register empty = builder.binary(OpKind::Add, full, kSignalBytes);
  builder.emit({.code = Code::Await, .operands = {side_ == Side::Writer ? empty : full, now[1]}});
  const Register address = place(transfer_.offset, transfer_.panels.aligned_bytes());
  return {{block_, transfer_.panels, address}, side_ == Side::Writer ? full : empty, address};
}

void Ring::wind_down() {
  for (int stage = 0; stage < transfer_.stages; ++stage) acquire();
}

Register leads_wave(Block& block) { return block.is_first_among(block.wave_size - 1); }

void arrive_as_wave(Block& block, Register signal) {
  block.builder.emit({.code = Code::Barrier, .scope = Scope::Wave});
  block.builder.emit({.code = Code::Arrive, .operands = {signal}, .when = leads_wave(block)});
}

void hand_over_chunks(Block& block, Register signal) {
  block.builder.emit({.code = Code::HoldForChunks, .operands = {signal}});
  arrive_as_wave(block, signal);
}

void hand_over(Block& block, const Task& task, const Transfer& transfer, Register signal) {
  ThreadBuilder& builder = block.builder;
  if (transfer.is_touched_by_threads && !block.team) {
    builder.emit({.code = Code::Arrive, .operands = {signal}});
  } else if (transfer.sharers == 1) {
    arrive_as_wave(block, signal);
  } else {
    const Register rank = builder.binary(OpKind::Mod, block.thread, block.wave_size);
    const Register own = cluster_rank(builder, transfer.sharers);
    builder.emit({.code = Code::Barrier, .scope = Scope::Wave});
    builder.emit({.code = Code::ArriveInCluster,
                  .operands = {signal, builder.select(task.is_alone, own, rank)},
                  .when = builder.binary(OpKind::Less, rank, cluster_size(builder))});
  }
}

void init_signals(Block& block, const Pipeline& pipeline, Register wave_number) {
  ThreadBuilder& builder = block.builder;
  const int teams = pipeline.schedule.teams;
  const Register team = teams > 1 ? wave_number : builder.i32(0);
  const auto init = [&](Register base, int64_t offset, int arrivals, bool from_each_block = false) {
    const Register blocks = from_each_block ? cluster_size(builder) : builder.i32(1);
    builder.emit({.code = Code::InitSignal,
                  .operands = {base, builder.binary(OpKind::Mul, blocks, arrivals)},
                  .immediate = offset});
  };
  const auto init_ring = [&](const Transfer& transfer, int writers, int readers) {
    const Register base =
        builder.binary(OpKind::Mul, team, int64_t{2} * transfer.stages * kSignalBytes);
    for (int64_t stage = 0; stage < transfer.stages; ++stage) {
      init(base, transfer.signals + 2 * stage * kSignalBytes, writers / teams);
      init(base, transfer.signals + (2 * stage + 1) * kSignalBytes, readers / teams,
           transfer.sharers > 1);
    }
  };
  const int wave = block.wave_size;
  // A wave sets up one signal at a time, so each team's fall to another.
  builder.branch(
      builder.both(builder.binary(OpKind::Less, wave_number, teams), leads_wave(block)), [&] {
        bool uses_engine = false;
        for (const Transfer& feed : pipeline.feeds) {
          init_ring(feed, pipeline.loaders / wave,
                    block.threads / (feed.is_touched_by_threads && teams == 1 ? 1 : wave));
          uses_engine |= !feed.map_axes.empty();
        }
        for (const Transfer& drain : pipeline.drains)
          init_ring(drain, block.threads, pipeline.storers);
        for (const Transfer& refill : pipeline.refills)
          init(builder.i32(0), refill.signals, pipeline.storers / wave);
        for (int64_t turn = 0; turn < 2 && teams == 1; ++turn) {
          init(builder.i32(0), pipeline.turn_signals + turn * kSignalBytes,
               kWaveGroupThreads / wave);
        }
        if (uses_engine) builder.emit({.code = Code::FenceShared});
      });
  builder.emit(
      {.code = Code::Barrier, .scope = pipeline.cluster > 1 ? Scope::Cluster : Scope::Block});
}

}  // namespace tilebound::gpu::matrix
