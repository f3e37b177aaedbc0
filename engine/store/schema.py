"""The migrations that build runs.db. Released ones never change: add another, and raise VERSION."""

from sqlite_utils import Database, Migrations

from framing.engine.store.stamps import NO_STAMP
from framing.engine.store.version import APPLICATION_ID

migrations = Migrations("framing-tui")

_FIRST_SCHEMA = """
CREATE TABLE snapshots (
    key TEXT PRIMARY KEY,           -- a hash of the content
    content BLOB NOT NULL           -- a corpus or a supplement, as zlib-compressed JSON
);
CREATE TABLE setups (
    id TEXT PRIMARY KEY,
    recipe TEXT NOT NULL,           -- equal for setups that differ in their seed alone
    scope TEXT NOT NULL,            -- names the set of texts scored
    corpus TEXT NOT NULL REFERENCES snapshots,
    supplement TEXT NOT NULL REFERENCES snapshots,
    model TEXT NOT NULL,
    revision TEXT NOT NULL,
    seed INTEGER NOT NULL,
    settings TEXT NOT NULL,         -- JSON
    validation TEXT NOT NULL,       -- JSON: the validation documents' places in the corpus
    blocks TEXT NOT NULL            -- JSON: [language, split, digest of the texts]
);
CREATE TABLE studies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    created REAL NOT NULL,          -- all times are Unix seconds
    source TEXT NOT NULL,           -- where the corpus was read from
    preset TEXT NOT NULL,
    notice TEXT NOT NULL,           -- what must be said beside its results
    definition TEXT NOT NULL,       -- the study as TOML
    position INTEGER NOT NULL       -- in the queue: lower goes first
);
CREATE TABLE stages (
    key TEXT PRIMARY KEY,           -- a hash of what decides its weights
    parent TEXT,
    base TEXT,                      -- the masked-language-model stage beneath it
    label TEXT NOT NULL,
    step TEXT NOT NULL,             -- JSON: what it trains on
    stream TEXT NOT NULL,           -- seeds its random streams
    size INTEGER NOT NULL,          -- examples an epoch
    profile TEXT NOT NULL,          -- equal for stages of like cost per example
    finished REAL,                  -- NULL until it is trained, as are the next seven
    epochs INTEGER,
    best_epoch INTEGER,             -- the epoch whose weights it passes on
    examples INTEGER,               -- patience epochs included
    hit_cap INTEGER,
    seconds REAL,
    host TEXT,
    environment TEXT,               -- JSON: device, precision, package versions
    rebuilds INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX stages_by_profile ON stages (profile, host, finished);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    name TEXT NOT NULL,
    system TEXT NOT NULL,
    arm TEXT NOT NULL,
    language_order TEXT NOT NULL,   -- as en,fr,de
    languages TEXT NOT NULL,        -- all that it trains on
    seed INTEGER NOT NULL,
    model TEXT NOT NULL,
    setup TEXT NOT NULL REFERENCES setups,
    operation TEXT NOT NULL,        -- JSON: device, workers and the other operational settings
    status TEXT NOT NULL,           -- queued, running, done, stopped, interrupted or failed
    pid INTEGER,
    error TEXT NOT NULL DEFAULT '',
    finished REAL,
    pinned INTEGER NOT NULL DEFAULT 0,
    tags TEXT NOT NULL DEFAULT '',  -- joined by commas
    notes TEXT NOT NULL DEFAULT ''
);
CREATE INDEX runs_by_study ON runs (study, status);
CREATE INDEX runs_by_status ON runs (status, finished);
CREATE INDEX runs_by_setup ON runs (setup);
CREATE TABLE run_stages (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,      -- from 1
    stage TEXT NOT NULL REFERENCES stages,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
CREATE INDEX run_stages_by_stage ON run_stages (stage);
CREATE TABLE fusions (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    member INTEGER NOT NULL REFERENCES runs DEFERRABLE INITIALLY DEFERRED,
    PRIMARY KEY (run, member)
) WITHOUT ROWID;
CREATE INDEX fusions_by_member ON fusions (member);
CREATE TABLE epochs (
    stage TEXT NOT NULL REFERENCES stages ON DELETE CASCADE,
    epoch INTEGER NOT NULL,         -- from 1
    language TEXT NOT NULL,         -- the one validated
    examples INTEGER NOT NULL,      -- since the stage began, as are the seconds
    seconds REAL NOT NULL,
    train_loss REAL,                -- NULL where it diverged
    val_loss REAL,
    val_f1 REAL,                    -- NULL in a masked-language-model stage
    PRIMARY KEY (stage, epoch, language)
) WITHOUT ROWID;
CREATE TABLE predictions (
    stage TEXT NOT NULL REFERENCES stages ON DELETE CASCADE,
    texts TEXT NOT NULL,            -- a digest from setups.blocks
    labels INTEGER NOT NULL,        -- columns of the array
    probabilities BLOB NOT NULL,    -- little-endian float32, a row a document
    PRIMARY KEY (stage, texts)
);
CREATE TABLE scored (
    stage TEXT NOT NULL REFERENCES stages ON DELETE CASCADE,
    scope TEXT NOT NULL,            -- the stage has predictions for every text of this scope
    PRIMARY KEY (stage, scope)
) WITHOUT ROWID;
CREATE TABLE workers (
    name TEXT PRIMARY KEY,
    pid INTEGER,
    device TEXT NOT NULL,
    stage TEXT,                     -- NULL when idle
    phase TEXT NOT NULL,
    done INTEGER NOT NULL,
    total INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    stale_epochs INTEGER NOT NULL,
    patience INTEGER NOT NULL,
    seconds_left REAL,              -- of this stage, if it improves no more
    progressed REAL NOT NULL,
    heartbeat REAL NOT NULL
);
CREATE TABLE engine (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    queue_version INTEGER NOT NULL, -- raised by whoever changes what is to be trained
    host TEXT,
    pid INTEGER,
    started REAL,                   -- the process's start, which tells it from another with its id
    heartbeat REAL
);
INSERT INTO engine (id, queue_version) VALUES (1, 0);
CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created REAL NOT NULL,
    level TEXT NOT NULL,            -- information, warning or error
    text TEXT NOT NULL
)
"""


@migrations()
def m001_first_schema(db: Database) -> None:
    for statement in _FIRST_SCHEMA.split(";\n"):
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")


@migrations()
def m002_rebuilds(db: Database) -> None:
    for column in (
        "conditions TEXT /* JSON: pieces, threads and the like, from each step at which they changed */",
        "drift TEXT /* JSON: how far rebuilt weights are from the scored ones; {} if unchecked, NULL if the same */",
        "inherited_drift TEXT /* JSON: the largest drift among the weights that it was trained from */",
    ):
        db.execute(f"ALTER TABLE stages ADD COLUMN {column}")
    db.execute("UPDATE stages SET drift = '{}' WHERE rebuilds")
    db.execute("PRAGMA user_version = 2")


@migrations()
def m003_looks(db: Database) -> None:
    db.execute("ALTER TABLE studies ADD COLUMN looks INTEGER NOT NULL DEFAULT 1 /* verdicts: 1 more for added seeds */")
    db.execute("PRAGMA user_version = 3")


@migrations()
def m004_kept_epochs(db: Database) -> None:
    db.execute("ALTER TABLE epochs ADD COLUMN kept INTEGER /* 1 if it was the one to keep when it ended */")
    db.execute("PRAGMA user_version = 4")


@migrations()
def m005_epoch_metrics(db: Database) -> None:
    db.execute("ALTER TABLE epochs ADD COLUMN val_macro_f1 REAL /* val_f1 is micro-F1 */")
    db.execute("ALTER TABLE epochs ADD COLUMN val_accuracy REAL")
    db.execute("PRAGMA user_version = 5")


@migrations()
def m006_engine_file(db: Database) -> None:
    db.execute("ALTER TABLE engine ADD COLUMN path TEXT /* of the file that it serves, which a copy is not */")
    db.execute("ALTER TABLE engine ADD COLUMN inode TEXT /* of that file */")
    db.execute("PRAGMA user_version = 6")


@migrations()
def m007_planned_looks(db: Database) -> None:
    for column in (
        "first_look TEXT /* JSON: the seeds of its comparison's first planned look; NULL until it has one */",
        "first_confirmation TEXT /* JSON: the same for the test of a search's or a sweep's choice */",
        "last_seed INTEGER /* seeds are added up to this one until its question is decided; NULL if none are */",
    ):
        db.execute(f"ALTER TABLE studies ADD COLUMN {column}")
    db.execute("PRAGMA user_version = 7")


@migrations()
def m008_trainings(db: Database) -> None:
    for column in (
        "training TEXT /* names the one training that its results came from; NULL until it is trained */",
        "weights_checksum TEXT /* of that training's weights file; empty if it has none, NULL if not yet checked */",
        "planned_key TEXT /* the key that it was launched with, where a merge had to give it another */",
        "preparation_seconds REAL NOT NULL DEFAULT 0 /* the part of its seconds that came before the first epoch */",
    ):
        db.execute(f"ALTER TABLE stages ADD COLUMN {column}")
    db.execute("UPDATE stages SET training = key || printf(' %.6f', finished) WHERE finished IS NOT NULL")
    db.execute("ALTER TABLE studies ADD COLUMN imported INTEGER NOT NULL DEFAULT 0 /* 1 if a merge added it */")
    db.execute("ALTER TABLE studies ADD COLUMN inputs TEXT /* JSON: the place and hash of each file that it read */")
    db.execute("ALTER TABLE workers ADD COLUMN cpu_fallback INTEGER NOT NULL DEFAULT 0 /* 1 if its GPU is unusable */")
    db.execute("ALTER TABLE workers ADD COLUMN preparation_left REAL /* seconds until its stage can begin to train */")
    db.execute("ALTER TABLE notices ADD COLUMN ended_study INTEGER /* the study whose end it announces, if any */")
    # A launch has always stored every operational setting, and a merge has stored only `watch`.
    db.execute(
        "UPDATE studies SET imported = 1"
        " WHERE id NOT IN (SELECT study FROM runs WHERE json_extract(operation, '$.keep_runs') IS NOT NULL)"
    )
    db.execute(
        """CREATE TABLE stamp (
    current TEXT NOT NULL,          -- changes with every write, which ties the file to its write-ahead log
    previous TEXT NOT NULL
)"""
    )
    db.execute("INSERT INTO stamp VALUES (?, ?)", [NO_STAMP, NO_STAMP])
    db.execute("PRAGMA user_version = 8")
