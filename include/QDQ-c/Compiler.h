//===- Compiler.h - Compiles a model from C -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// These functions are in libQDQ.so too, and follow the rules of Runtime.h. It
// loads libQDQCompiler.so from its own folder, and with that LLVM, only for a
// model that the cache does not hold, or for a survey.
//
// Threads may compile at once, and may share a job while none changes it.

#ifndef QDQ_C_COMPILER_H
#define QDQ_C_COMPILER_H

#include "QDQ-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using)

/// A model, and how to compile it.
typedef struct QDQJob QDQJob;
/// A compiled model in host memory, with what the compiler said about it.
typedef struct QDQBundle QDQBundle;
/// Which nodes of an ONNX graph QDQ takes, and what it knows of their outputs.
typedef struct QDQSurvey QDQSurvey;

/// Later releases only add to the end.
typedef struct QDQProgress {
  /// What the compiler is doing, in words.
  const char *stage;
  /// The finished and all parts of this stage. Both are zero if it has none.
  size_t done;
  size_t total;
} QDQProgress;

/// Returns zero to go on, and anything else to cancel.
typedef int (*QDQProgressCallback)(void *context, const QDQProgress *progress);

/// A number, or else a formula such as `batch * sequence`. Two sizes with the
/// same formula are equal.
typedef struct QDQSize {
  int64_t number;
  /// Null for a number.
  const char *formula;
} QDQSize;

/// An output of a node. Later releases only add to the end.
typedef struct QDQSurveyedValue {
  const char *name;
  size_t rank;
  const QDQSize *shape;
  /// Whether it is a small tensor of integers that follows from shapes.
  int hasElements;
  size_t numElements;
  const QDQSize *elements;
} QDQSurveyedValue;

// NOLINTEND(modernize-use-using)

//===----------------------------------------------------------------------===//
// Jobs
//===----------------------------------------------------------------------===//

/// The model is ONNX, or MLIR as text or bytecode. It is read by each compile.
QDQError *qdqJobCreateFromFile(const char *path, QDQJob **job);
/// The memory is not copied, and must outlive the job. A bundle does not need
/// it. `name` stands for the model in messages, and may be null.
QDQError *qdqJobCreateFromMemory(const void *data, size_t byteSize,
                                 const char *name, QDQJob **job);
void qdqJobDestroy(QDQJob *job);

/// Gives a model in memory the contents of the file that its tensors name as
/// their external data's `location`, which may be any text. One for each tensor
/// is fine. This memory too is not copied, and must outlive the job.
QDQError *qdqJobAddExternalData(QDQJob *job, const char *location,
                                const void *data, size_t byteSize);

/// Sets an option as `--NAME=VALUE` does for qdq-compile, or as `--NAME` does
/// if `value` is null. Those marked * add up, and the others replace.
///
///   target             Required: gfx942, cpu, cpu:avx2, or several with commas
///   entry              The function of an MLIR module
///   outputs *          logits,hidden
///   constant *         axes=[1,2], or style=voice.npy
///   dim *              batch=8, or sequence=1:4096
///   shape *            x=8x64
///   state *            past*=present*
///   qdq-strip          null, 16, or 'types=16 clamp=false'
///   precision          f16 or bf16
///   int8-activations   true or false
///   report *           summary, table, json or html
///   tune               true times schedules; false ignores earlier winners
///   tune-gpu           Which of HIP's GPUs to time on
///   tune-threads       The CPU's threads to time on
///   cache              true or false
///   cache-dir          A folder
///   compile-threads    Zero, the default, means one for each core
///
/// A name that is unknown fails here, and a bad value at the latest in
/// `qdqJobCompile`.
QDQError *qdqJobSetOption(QDQJob *job, const char *name, const char *value);

/// `callback` is called about twenty times a second, and only on the thread
/// that waits for the job. Once it has cancelled it is not called again, and
/// the job fails as soon as the compiler has let go of its memory.
void qdqJobSetProgressCallback(QDQJob *job, QDQProgressCallback callback,
                               void *context);

/// Takes the bundle from the cache, or else compiles it and keeps it there.
QDQError *qdqJobCompile(const QDQJob *job, QDQBundle **bundle);

//===----------------------------------------------------------------------===//
// Surveys
//===----------------------------------------------------------------------===//

/// Tries every node of the main graph of an ONNX model in memory, for a caller
/// that runs the refused nodes itself. Their outputs are taken to be as the
/// graph's `value_info` declares them. The job's options play no part.
QDQError *qdqJobSurvey(const QDQJob *job, QDQSurvey **survey);
void qdqSurveyDestroy(QDQSurvey *survey);

size_t qdqSurveyGetNumNodes(const QDQSurvey *survey);
/// Why QDQ refuses the node at this position of the file, or else null.
const char *qdqSurveyGetRefusal(const QDQSurvey *survey, size_t node);

size_t qdqSurveyGetNumValues(const QDQSurvey *survey);
/// Null if `index` is out of range.
const QDQSurveyedValue *qdqSurveyGetValue(const QDQSurvey *survey,
                                          size_t index);

//===----------------------------------------------------------------------===//
// Bundles
//===----------------------------------------------------------------------===//

// Threads may share a bundle, and its texts live as long as it does.

QDQError *qdqBundleRead(const char *folder, QDQBundle **bundle);
/// Creates `folder`, or replaces the bundle there in one step.
QDQError *qdqBundleWrite(const QDQBundle *bundle, const char *folder);
void qdqBundleDestroy(QDQBundle *bundle);

/// A bundle as one run of bytes, with its warnings and reports, to keep in
/// another file or to send to another process. It is code: unpack only what
/// you trust. `byteSize` must be the packed size.
size_t qdqBundleGetPackedSize(const QDQBundle *bundle);
QDQError *qdqBundlePack(const QDQBundle *bundle, void *data, size_t byteSize);
/// Checks the bytes for damage, and copies them.
QDQError *qdqBundleUnpack(const void *data, size_t byteSize,
                          QDQBundle **bundle);

/// As in `gfx942`, `cpu:avx2` or `gfx1100,cpu:avx2`, for `qdqDeviceOpen`.
const char *qdqBundleGetTarget(const QDQBundle *bundle);
/// The part for `target` of a bundle that has several; for `cpu`, the best that
/// this CPU runs. Loading a model does this for its device.
QDQError *qdqBundleSelect(const QDQBundle *bundle, const char *target,
                          QDQBundle **part);
/// Whether it came from the cache. Its warnings and reports are the same.
int qdqBundleIsFromCache(const QDQBundle *bundle);

size_t qdqBundleGetNumWarnings(const QDQBundle *bundle);
/// Null if `index` is out of range.
const char *qdqBundleGetWarning(const QDQBundle *bundle, size_t index);
/// What `--report=FORMAT` prints. Null unless the job asked for `format`.
const char *qdqBundleGetReport(const QDQBundle *bundle, const char *format);

/// The model shares the bundle's weights if the device can.
QDQError *qdqModelLoadBundle(const QDQBundle *bundle,
                             const QDQDeviceHandle *device, QDQModel **model);

#ifdef __cplusplus
}
#endif

#endif // QDQ_C_COMPILER_H
