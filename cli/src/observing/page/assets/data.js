// The data that the page is made from. This file has only types, and is not part of the page.

/**
 * @typedef {object} PageData
 * @property {RunReport} report
 * @property {Remark[]} leaks
 * @property {{times: (number | null)[], isDivergence: boolean} | null} parting Where two sides part.
 * @property {Side[]} sides
 *
 * @typedef {{message?: string, file?: string, line?: number, column?: number, notes?: Remark[]}} Remark
 * @typedef {Remark & {outcome: string, kind?: string, warnings?: Remark[]}} RunReport
 */

/**
 * @typedef {object} Side A program, and perhaps a run of it.
 * @property {string} name
 * @property {number} lineCount Of the whole file.
 * @property {Line[]} lines Those that are kept.
 * @property {{name: string, line: number, count: number}[]} functions
 * @property {Origin[]} origins
 * @property {string[]} omissions
 * @property {Run} [run]
 *
 * @typedef {{number: number, text: string, count?: number, origin?: number, isChanged?: boolean}} Line
 * @typedef {{file: string, line: number, text: string | null}} Origin The user's own line that an op came from.
 */

/**
 * @typedef {object} Run Steps refer to its tables by position.
 * @property {number} total How many ops ran.
 * @property {Step[]} steps Those that are kept, in order of time.
 * @property {{line: number, op: string, function: string}[]} sites
 * @property {{name: string | null, lane: number | null}[]} threads
 * @property {Record<number, {name: string, line: number | null, type: string}>} names By the `id` of a value.
 * @property {Value[]} values
 * @property {string[][]} rows The cells of grids, and the lanes of warps.
 * @property {Link[]} links
 * @property {string} output
 * @property {string[]} ending
 *
 * @typedef {{id: number, text: string, grid: Grid | null}} Value
 */

/**
 * @typedef {object} Link The step that a remark of the report is about.
 * @property {string | null} message Null stands for any remark about the line.
 * @property {number} line
 * @property {number | null} time
 * @property {boolean} isExact If not, the step is only the last run of the op.
 */

/**
 * @typedef {object} Grid A box of the elements of a tensor or a memref.
 * @property {number[]} shape Of the whole value.
 * @property {number[]} origin
 * @property {number[]} sizes
 * @property {number[]} rows Together they hold the cells of the box, in row-major order.
 * @property {number[] | null} touched The indices of the element that the step accessed.
 */

/**
 * @typedef {object} Step A list that is empty is left out.
 * @property {number} time How many ops had run before.
 * @property {number} site
 * @property {number} thread
 * @property {number} frame Tells its call from every other.
 * @property {number[]} [callers] Sites, innermost first.
 * @property {number[]} [inherited] All that its call had in scope. Earlier steps then say nothing of that call.
 * @property {number[]} [operands]
 * @property {number[]} [results] A call or a loop gets them in a later step.
 * @property {number[]} [passed] What it gave to a block, a callee or a caller.
 * @property {[number, number][]} [defined] A value, and the frame that got it.
 * @property {string[]} [notes]
 * @property {Record<number, number>} [lanes] By the `id` of a value, its row in the warp.
 * @property {number} [partner] The time of the other side's step that corresponds to it.
 */

export {};
