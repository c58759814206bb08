-- Task sets, runs, annotations and reviews. SQLite and PostgreSQL both run this file.

-- A task set never changes: its id is a digest of its content.
CREATE TABLE task_sets (
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    format TEXT NOT NULL,
    size INTEGER NOT NULL,
    dialects TEXT NOT NULL,
    created_at TIMESTAMP NOT NULL,
    CONSTRAINT task_sets_pk PRIMARY KEY (id)
);

-- `entry` is the whole task, and the other columns are copies to search by.
-- `identity` is the same for a task in every set, and `occurrence` numbers its repeats in one.
CREATE TABLE tasks (
    task_set_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    key TEXT NOT NULL,
    identity TEXT NOT NULL,
    occurrence INTEGER NOT NULL,
    dialect TEXT NOT NULL,
    db_id TEXT NOT NULL,
    difficulty TEXT,
    category TEXT,
    question TEXT,
    entry TEXT NOT NULL,
    CONSTRAINT tasks_pk PRIMARY KEY (task_set_id, position),
    CONSTRAINT tasks_task_sets_fk FOREIGN KEY (task_set_id) REFERENCES task_sets (id)
);
CREATE INDEX tasks_by_identity ON tasks (task_set_id, identity);

-- `owner` names the process that grades the run, which renews `heartbeat_at`.
CREATE TABLE runs (
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    task_set_id TEXT NOT NULL,
    status TEXT NOT NULL,
    tasks INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    profiles TEXT NOT NULL,
    has_platinum BOOLEAN NOT NULL,
    options TEXT NOT NULL,
    data TEXT NOT NULL,
    notes TEXT NOT NULL,
    owner TEXT,
    created_at TIMESTAMP NOT NULL,
    heartbeat_at TIMESTAMP,
    finished_at TIMESTAMP,
    CONSTRAINT runs_pk PRIMARY KEY (id),
    CONSTRAINT runs_task_sets_fk FOREIGN KEY (task_set_id) REFERENCES task_sets (id)
);

-- Every answer is here from the run's start. `verdict`, and the columns that are copied from it
-- to sum up by, are null until it is graded.
CREATE TABLE answers (
    run_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    status TEXT,
    reason TEXT,
    score DOUBLE PRECISION,
    strict_status TEXT,
    match_source TEXT,
    empty_gold BOOLEAN,
    metrics TEXT,
    graded_at TIMESTAMP,
    pred_sql TEXT,
    verdict TEXT,
    CONSTRAINT answers_pk PRIMARY KEY (run_id, position, attempt),
    CONSTRAINT answers_runs_fk FOREIGN KEY (run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE INDEX answers_by_status ON answers (run_id, status);

CREATE TABLE annotations (
    run_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    source TEXT NOT NULL,
    author TEXT NOT NULL,
    topic TEXT NOT NULL,
    approved BOOLEAN,
    score DOUBLE PRECISION,
    reasoning TEXT,
    created_at TIMESTAMP NOT NULL,
    CONSTRAINT annotations_pk PRIMARY KEY (run_id, position, attempt, source, author, topic),
    CONSTRAINT annotations_answers_fk FOREIGN KEY (run_id, position, attempt)
        REFERENCES answers (run_id, position, attempt) ON DELETE CASCADE
);

-- A person's decision on one SQL text for one task. It outlives the run that it was made in.
-- An imported list of reviewed ids gives rows with an empty `db_id` and no SQL.
CREATE TABLE reviews (
    identity TEXT NOT NULL,
    db_id TEXT NOT NULL,
    sql_digest TEXT NOT NULL,
    task_id TEXT NOT NULL,
    dialect TEXT,
    accepted BOOLEAN NOT NULL,
    sql TEXT,
    result TEXT,
    reason TEXT,
    reviewer TEXT,
    run_id TEXT,
    created_at TIMESTAMP NOT NULL,
    CONSTRAINT reviews_pk PRIMARY KEY (identity, db_id, sql_digest)
);
