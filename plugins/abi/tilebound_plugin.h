// The C interface between the runtime and a backend.
//
// A plugin is a shared object named libtilebound_NAME.so that exports `tb_plugin_entry` alone.
//
// Errors     A function that can fail returns an error, which the runtime gives back to
//            `destroy_error`, or NULL. No exception crosses, in either direction.
// Threads    Every function may be called from many threads at once.
// Lifetimes  backend > device > program and memory. Arguments are only read during the call.
// Growth     A struct that begins with `size` gains members at its end, and its reader takes those
//            past `size` as zero. The version rises only if a member changes its meaning.
#ifndef TILEBOUND_PLUGIN_H
#define TILEBOUND_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TB_PLUGIN_VERSION 1

typedef struct tb_plugin_backend tb_plugin_backend;
typedef struct tb_plugin_device tb_plugin_device;
typedef struct tb_plugin_program tb_plugin_program;

typedef struct tb_plugin_error {
  int32_t code;   ///< As `tb_error_code`.
  uint32_t line;  ///< In the kernel's source, as the IR gives it; 0 where there is no position.
  uint32_t column;
  uint32_t length;
  const char* message;
  const char* notes;  ///< Lines that give the values. May be NULL, as may `fix`.
  const char* fix;
} tb_plugin_error;

/// Takes bytes from the plugin. What several calls write is joined.
typedef struct tb_plugin_sink {
  void* user;
  void (*write)(void* user, const char* data, size_t size);
} tb_plugin_sink;

enum { TB_PLUGIN_OPTION_TEXT = 1, TB_PLUGIN_OPTION_INTEGER = 2, TB_PLUGIN_OPTION_BOOL = 3 };

/// A key of the backend's table in the configuration. The runtime refuses any other key or type,
/// and keeps `target` for itself.
typedef struct tb_plugin_option {
  const char* key;
  int32_t type;
} tb_plugin_option;

/// The value of an option that the configuration sets.
typedef struct tb_plugin_setting {
  const char* key;
  const char* text;
  int64_t integer;  ///< 0 or 1 for a bool.
} tb_plugin_setting;

enum { TB_PLUGIN_LOG_DEBUG = 1, TB_PLUGIN_LOG_INFO = 2, TB_PLUGIN_LOG_WARNING = 3 };

typedef struct tb_plugin_context {
  size_t size;
  const tb_plugin_setting* settings;
  size_t setting_count;
  /// Valid for as long as the backend is. The runtime drops a warning that it has seen.
  void (*log)(void* user, int32_t level, const char* message);
  void* log_user;
} tb_plugin_context;

enum {
  /// Its programs keep every check, proven or not, and check what the source assumes.
  TB_PLUGIN_DEVICE_REFERENCE = 1,
  /// For finding mistakes: it is used only when it is named.
  TB_PLUGIN_DEVICE_DIAGNOSTIC = 2,
};

typedef struct tb_plugin_device_info {
  size_t size;
  const char* name;  ///< The backend's name, alone or with ":" and a suffix.
  const char* arch;
  const char* description;
  int32_t memory_kind;  ///< As in `tb_memory`: where its allocations live.
  int32_t memory_index;
  uint64_t features;
  /// Other architectures whose code it runs, the best first, such as a processor's lower feature
  /// levels. The runtime knows which of NVIDIA's and AMD's run where.
  const char* const* also_runs;
  size_t also_runs_count;
  uint32_t driver_version;  ///< 1000 * major + 10 * minor, or 0.
  size_t parallel_blocks;   ///< Its own, in place of that of `tb_plugin`, or 0.
} tb_plugin_device_info;

typedef struct tb_plugin_compiler_info {
  size_t size;
  /// With the plugin's own build, its settings, the IR and the architecture, this decides the code.
  const char* version;
  const char* const* archs;  ///< The lowest first.
  size_t arch_count;
  /// The `driver_version` that a device of a later generation needs to translate this compiler's
  /// code, as it does PTX, or 0.
  uint32_t portable_driver_version;
  /// What a bundle is built for where only the backend is named. With none, that is one
  /// architecture, resolved as for a launch.
  const char* const* bundle_archs;
  size_t bundle_arch_count;
} tb_plugin_compiler_info;

typedef struct tb_plugin_source {
  size_t size;
  const char* ir;  ///< A proved program, in the IR's text.
  size_t ir_size;
  const char* arch;  ///< One that the compiler supports, or a suffixed form of one.
} tb_plugin_source;

/// A failed `check` or `report` op.
typedef struct tb_plugin_fault {
  uint64_t program_id;
  uint64_t site;
  int64_t coordinates[6];  ///< Of the block: the arguments of its block loop's region.
  int64_t values[4];
} tb_plugin_fault;

typedef struct tb_plugin_launch {
  size_t size;
  void* stream;
  /// The address of each tensor of the program, scratch included, then each argument of its top
  /// level: an integer extended to 64 bits, or a float's own bits. An empty tensor may be at 0,
  /// a packed one counts half bytes, and a shared one has no slot.
  const uint64_t* slots;
  size_t slot_count;
  void* workspace;  ///< Uninitialised, and this launch's alone.
  size_t workspace_size;
} tb_plugin_launch;

enum { TB_PLUGIN_PROGRAM_USES_WORKSPACE = 1 };

/// Values that the tuner should try for a block loop's hint, such as "threads".
typedef struct tb_plugin_hint {
  const char* name;
  const int32_t* values;
  size_t value_count;
} tb_plugin_hint;

enum {
  /// Each extent is only a least one: a tile that is larger is as fast, and is left as it is.
  TB_PLUGIN_TILE_OR_LARGER = 1,
  /// It is fast only as it is listed, and only in a plain block: one product of loaded operands,
  /// whose sums go lane by lane to stores of at most 16 bits, with no other access of their shape.
  TB_PLUGIN_TILE_SPECIAL = 2,
};

/// A shape of `dot` that the backend runs well.
typedef struct tb_plugin_tile {
  /// The operands' dtypes as the language names them, with a space between two. "tf32" stands for
  /// an f32 product that allows it.
  const char* dtypes;
  int32_t rows;
  int32_t columns;
  int32_t depth;  ///< The contracted extent. With 0 it is left as the author wrote it.
  int32_t speed;  ///< Of one block. It is positive, and compared only within a dtype.
  /// Where the pieces fit one round, the backend cuts the last round's blocks into this many sets
  /// of columns. 0 if it does not.
  int32_t parts;
  uint32_t features;
} tb_plugin_tile;

typedef struct tb_plugin {
  size_t size;
  uint32_t version;
  const tb_plugin_option* options;
  size_t option_count;

  void (*destroy_error)(tb_plugin_error* error);

  /// Quick: it opens no driver and no compiler.
  tb_plugin_error* (*create)(const tb_plugin_context* context, tb_plugin_backend** out);
  void (*destroy)(tb_plugin_backend* backend);

  // Compiling needs no device, and running no compiler. Where one is missing, `describe_compiler`
  // or `list_devices` says why. The backend owns what they give.

  tb_plugin_error* (*describe_compiler)(tb_plugin_backend* backend,
                                        const tb_plugin_compiler_info** out);
  /// The artifact holds the code and its launch recipe, and may be loaded by another process. The
  /// report is lines of text about the schedule.
  tb_plugin_error* (*compile)(tb_plugin_backend* backend, const tb_plugin_source* source,
                              tb_plugin_sink artifact, tb_plugin_sink report);
  /// The text of a stage, such as "source" or "asm".
  tb_plugin_error* (*emit)(tb_plugin_backend* backend, const tb_plugin_source* source,
                           const char* stage, tb_plugin_sink text);

  tb_plugin_error* (*list_devices)(tb_plugin_backend* backend,
                                   const tb_plugin_device_info* const** out, size_t* out_count);
  /// The word at `*out_fault_flag` is in host memory, and not 0 while a fault waits. No function
  /// changes the calling thread's current vendor device.
  tb_plugin_error* (*open_device)(tb_plugin_backend* backend, size_t index, tb_plugin_device** out,
                                  const uint32_t** out_fault_flag);
  void (*close_device)(tb_plugin_device* device);
  /// Takes the first fault, without waiting, after which blocks run again. With none, `out->site`
  /// is 0.
  tb_plugin_error* (*collect_fault)(tb_plugin_device* device, tb_plugin_fault* out);
  /// Waits for every stream.
  tb_plugin_error* (*synchronize)(tb_plugin_device* device);

  /// The program's faults carry `program_id`, which is not 0.
  tb_plugin_error* (*load)(tb_plugin_device* device, const char* artifact, size_t artifact_size,
                           uint64_t program_id, tb_plugin_program** out, uint64_t* out_flags);
  /// Launches that are already queued still run.
  void (*unload)(tb_plugin_program* program);
  /// Asked only of a program that uses a workspace, before `launch` has one or its scratch.
  tb_plugin_error* (*size_workspace)(tb_plugin_program* program, const tb_plugin_launch* launch,
                                     size_t* out);
  /// Queues the block loops in order. One whose grid is empty does nothing.
  tb_plugin_error* (*launch)(tb_plugin_program* program, const tb_plugin_launch* launch);

  // No size is 0, and memory is aligned to 64 bytes. Running out of it is a `limit` error.

  tb_plugin_error* (*allocate)(tb_plugin_device* device, size_t size, void** out);
  void (*free)(tb_plugin_device* device, void* memory);
  /// Memory for the work that this thread queues on `stream` until it calls `release_temporary`,
  /// also while the stream is being captured. A thread holds one at a time.
  tb_plugin_error* (*acquire_temporary)(tb_plugin_device* device, void* stream, size_t size,
                                        void** out);
  void (*release_temporary)(tb_plugin_device* device, void* stream, void* memory);
  /// Queued on `stream`.
  tb_plugin_error* (*zero)(tb_plugin_device* device, void* stream, void* memory, size_t size);
  /// After the work on `stream`, and finished on return. Either side may be the host's.
  tb_plugin_error* (*copy)(tb_plugin_device* device, void* stream, void* destination,
                           const void* source, size_t size);

  /// Calls `work`, waits for what it queued on `stream`, and gives the time that this took there.
  tb_plugin_error* (*time)(tb_plugin_device* device, void* stream, void (*work)(void* user),
                           void* user, double* out_seconds);

  // The rest may be zero.

  /// Whether the work queued on `stream` is being recorded instead of run.
  tb_plugin_error* (*is_capturing)(tb_plugin_device* device, void* stream, int32_t* out);
  /// A `dot` is slower unless its operands' rows start at multiples of this many bytes. Where it
  /// pays, the runtime copies an input into such rows first.
  size_t product_row_alignment;
  const tb_plugin_hint* hints;
  size_t hint_count;
  /// Where one of these is faster than a kernel's own tile and gives the same result, the runtime
  /// rewrites the kernel with it. Of two that are as fast, the first is taken.
  const tb_plugin_tile* product_tiles;
  size_t product_tile_count;
  /// How many blocks of such a tile a typical device runs at a time, which make one round.
  size_t parallel_blocks;
  /// Not 0 if neighbouring blocks can fetch a tile once for both. Where a plain matmul's rows are
  /// aligned to 16 bytes but not to 128, the runtime then sets its block loop's `shares_tiles` in
  /// place of copying them.
  size_t can_share_tiles;
} tb_plugin;

/// The table lives for as long as the plugin is loaded.
__attribute__((visibility("default"))) const tb_plugin* tb_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif  // TILEBOUND_PLUGIN_H
