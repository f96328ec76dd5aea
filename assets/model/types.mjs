// The shapes that the scripts pass around. payloads.py and schema.py make those that come from Python.

/** @typedef {import("#schema").State} State */
/** @typedef {keyof State} Field */
/** @typedef {Partial<State>} Change */
/** @typedef {Partial<Record<Field, unknown[] | "set">>} Condition */
/** @typedef {"light" | "dark"} Theme */
/** @typedef {[number, number]} Point */
/** @typedef {[number, number, number, number]} Bounds Left, top, right and bottom. */
/** @typedef {{zoom: number, x: number, y: number}} Camera A point is drawn at its position × zoom + (x, y). */

/**
 * @typedef {object} FieldRules
 * @property {"integer" | "number" | "string" | "boolean"} type
 * @property {boolean} list
 * @property {number | null} length
 * @property {boolean} nullable
 * @property {string[] | null} choices
 * @property {number | null} least
 * @property {number | null} most
 * @property {unknown} default
 * @property {Field[]} resets
 * @property {Field[]} excludes
 * @property {boolean} lasting
 * @property {boolean} minor
 */
/** @typedef {Record<Field, FieldRules>} Fields */
/** @typedef {Record<string, {name: string, inputs: Field[], news: string[], when: Condition}[]>} Regions */
/**
 * @typedef {object} Tab
 * @property {Field[]} inputs
 * @property {string} section
 * @property {Condition | null} stage
 * @property {boolean} overlay
 * @property {boolean} timelines
 * @property {boolean} figures
 * @property {boolean} table
 */
/** @typedef {Record<State["tab"], Tab>} Tabs */

/** @typedef {{epoch: number, layer: string, lam: number | null, split: string}} Key */
/** @typedef {Omit<Key, "epoch"> & {epochs: number[], digests: string[]}} Series */
/**
 * @typedef {object} Outline
 * @property {string | null} run
 * @property {string} revision
 * @property {string} naming
 * @property {string} options
 * @property {string[]} labels
 * @property {Record<number, string>} names The whole names of the classes whose labels are shorter.
 * @property {Record<string, (string | null)[]>} groupings
 * @property {string[]} layers
 * @property {"epoch" | "step"} unit What a frame's epoch counts.
 * @property {boolean} few There are too few classes for communities to mean anything.
 * @property {Series[]} series
 * @property {Omit<Key, "epoch">} first
 * @property {Bounds} bounds
 * @property {string[]} tabs
 * @property {Causes | null} causes
 */
/**
 * @typedef {object} Causes
 * @property {string} frame The name of the frame that they were tested in.
 * @property {[number, number, string][]} edges A true class, a predicted one, and the first cause.
 * @property {{cause: string, title: string, share: number}[]} shares Of all errors.
 */
/** @typedef {{chance: number | null, real: boolean | null, stability: (number | null)[]}} Statistics */
/**
 * @typedef {object} Frame
 * @property {number[]} from
 * @property {number[]} to
 * @property {number[]} count
 * @property {number[] | null} significant Null where the frame holds fractions.
 * @property {number | null} errors How many there are in all, whatever edges a tab lays over the frame.
 * @property {number[]} support
 * @property {number[]} community
 * @property {number[]} x
 * @property {number[]} y
 * @property {{id: number, colour: number, name: string}[]} communities
 * @property {Record<string, number | null>} metrics
 * @property {Statistics | null} statistics
 * @property {string[]} [colours] From a tab's overlay, as are the rest: each edge's colour.
 * @property {string[]} [tips] Each edge's tooltip.
 * @property {number[]} [ringed] The classes that stand out.
 * @property {string} [note] What the edges mean, in the place of their count.
 * @property {{name: string, colour: string}[]} [legend] What the edges' colours mean.
 */

/**
 * @typedef {object} Edge
 * @property {number} from
 * @property {number} to
 * @property {number} count
 * @property {number} rate
 * @property {boolean} significant
 * @property {boolean} mutual
 * @property {string} [colour]
 * @property {string} [tip]
 */
/**
 * @typedef {object} Focus
 * @property {Map<number, Point>} places Of the classes in view, in units of the least distance between two.
 * @property {"all" | "chosen" | "present" | "absent"} kind The last two are of a followed community.
 * @property {number[]} followed The classes that are followed.
 * @property {number | null} community The one that holds most of them.
 * @property {Set<number>} joined
 * @property {Set<number>} left
 * @property {Set<number>} outside In view but not in that community: followed classes, and those that left.
 */
/** @typedef {"ellipse" | "rectangle" | "diamond"} Shape */
/**
 * @typedef {object} NodeMark
 * @property {string} id
 * @property {number | null} index Of its class, if it is one.
 * @property {number} members How many classes it stands for, if it is a collapsed community.
 * @property {string} label
 * @property {number} x
 * @property {number} y
 * @property {number} radius
 * @property {number} size The factor on its radius and on its edges' widths.
 * @property {string} colour
 * @property {Shape} shape
 * @property {number} opacity
 * @property {number} priority Of its label.
 * @property {number} community
 * @property {number} support
 * @property {number} inner
 * @property {number | null} stability
 * @property {boolean} hollow
 * @property {boolean} ringed
 * @property {boolean} near It is selected, or linked to what is.
 */
/**
 * @typedef {object} EdgeMark
 * @property {NodeMark} source
 * @property {NodeMark} target
 * @property {number} count
 * @property {number} rate
 * @property {boolean} mutual
 * @property {number} width
 * @property {number} opacity
 * @property {string} colour
 * @property {string} [tip]
 * @property {string} [cause]
 */
/** @typedef {{id: number, name: string, colour: string, size: number, nodes: NodeMark[]}} CommunityMark */
/** @typedef {{name: string, shape: Shape, colour: string, members: number[]}} Group */
/**
 * @typedef {object} Scene
 * @property {Theme} theme
 * @property {NodeMark[]} nodes
 * @property {EdgeMark[]} edges From the strongest.
 * @property {{nodes: NodeMark[], colour: string}[]} hulls
 * @property {CommunityMark[]} communities
 * @property {Map<string, Group> | null} groups
 * @property {{frame: string, rows: {name: string, colour: string, share: string}[]} | null} causes Where they colour the edges.
 * @property {Focus} focus
 * @property {{drawn: number, all: number, errors: number, pruned: number, inner: number, leaving: number}} counts
 * @property {boolean} counted
 */

export {};
