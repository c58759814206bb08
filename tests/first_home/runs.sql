BEGIN TRANSACTION;
CREATE TABLE annotations (
	run_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	source TEXT NOT NULL, 
	author TEXT NOT NULL, 
	topic TEXT NOT NULL, 
	approved BOOLEAN, 
	score DOUBLE, 
	reasoning TEXT, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT annotations_pk PRIMARY KEY (run_id, position, attempt, source, author, topic), 
	CONSTRAINT annotations_answers_fk FOREIGN KEY(run_id, position, attempt) REFERENCES answers (run_id, position, attempt) ON DELETE CASCADE
);
CREATE TABLE answers (
	run_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	status TEXT, 
	reason TEXT, 
	score DOUBLE, 
	strict_status TEXT, 
	match_source TEXT, 
	empty_gold BOOLEAN, 
	metrics TEXT, 
	graded_at DATETIME, 
	pred_sql TEXT, 
	verdict TEXT, 
	CONSTRAINT answers_pk PRIMARY KEY (run_id, position, attempt), 
	CONSTRAINT answers_runs_fk FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "answers" VALUES('df14fca8',0,0,'passed',NULL,1.0,NULL,'gold',0,NULL,'2026-12-31 02:44:58.423990','["SELECT 5"]','{"id":1,"status":"passed","profile":"strict","reason":null,"message":"The result has the gold''s 1 row.","match_source":"gold","metrics":{},"strict":null,"diff":{"gold_rows":1,"pred_rows":1,"missing":[],"extra":[],"table":null},"tests":[],"plans":[],"error":null,"warnings":[],"provenance":{"engine":"SQLite 3.40.1","template":"sha256:01890197a28f18ffe48622ee3b541217eeea208bd41cd56195ba238d523e1054","grader":"0.1.0"},"timings_ms":{"wait":6.0,"gold":2.304,"pred":2.33,"total":371.421},"score":1.0}');
INSERT INTO "answers" VALUES('df14fca8',1,0,'failed','values',0.0,NULL,NULL,0,NULL,'2026-12-31 02:44:58.369288','["SELECT ''two''"]','{"id":2,"status":"failed","profile":"strict","reason":"values","message":"The result lacks 1 row of the gold''s, such as 2, and has 1 of its own, such as ''two''.","match_source":null,"metrics":{},"strict":null,"diff":{"gold_rows":1,"pred_rows":1,"missing":[[2]],"extra":[["two"]],"table":null},"tests":[],"plans":[],"error":null,"warnings":[],"provenance":{"engine":"SQLite 3.40.1","template":"sha256:01890197a28f18ffe48622ee3b541217eeea208bd41cd56195ba238d523e1054","grader":"0.1.0"},"timings_ms":{"wait":7.0,"gold":4.893,"pred":0.388,"total":319.359},"score":0.0}');
INSERT INTO "answers" VALUES('df14fca8',2,0,'failed','state',0.0,NULL,NULL,0,NULL,'2026-12-31 02:44:58.507329','["DELETE FROM pet"]','{"id":3,"status":"failed","profile":"strict","reason":"state","message":"Afterwards the table pet lacks 1 row, such as 5.","match_source":null,"metrics":{},"strict":null,"diff":{"gold_rows":1,"pred_rows":0,"missing":[[5]],"extra":[],"table":"pet"},"tests":[],"plans":[],"error":null,"warnings":[],"provenance":{"engine":"SQLite 3.40.1","template":"sha256:01890197a28f18ffe48622ee3b541217eeea208bd41cd56195ba238d523e1054","grader":"0.1.0"},"timings_ms":{"wait":319.0,"gold":14.816,"preprocess":0.013,"pred":7.273,"total":457.571},"score":0.0}');
INSERT INTO "answers" VALUES('df14fca8',3,0,'pred_error','undefined_object',0.0,NULL,NULL,0,NULL,'2026-12-31 02:44:58.450549','["SELECT years FROM pet"]','{"id":4,"status":"pred_error","profile":"strict","reason":null,"message":"The prediction failed: no such column: years.","match_source":null,"metrics":{},"strict":null,"diff":null,"tests":[],"plans":[],"error":{"phase":"pred","statement":0,"kind":"undefined_object","code":"SQLITE_ERROR","message":"no such column: years"},"warnings":[],"provenance":{"engine":"SQLite 3.40.1","template":"sha256:01890197a28f18ffe48622ee3b541217eeea208bd41cd56195ba238d523e1054","grader":"0.1.0"},"timings_ms":{"wait":371.0,"gold":2.243,"pred":0.356,"total":375.549},"score":0.0}');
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
	created_at DATETIME NOT NULL, 
	CONSTRAINT reviews_pk PRIMARY KEY (identity, db_id, sql_digest)
);
INSERT INTO "reviews" VALUES('sha256:4bb40a52336589c2f829ceab981d6902','pets','e34ae49fa9279ec3d3d082f19b48729a','2','sqlite',1,'"SELECT ''two''"',NULL,'A word will do.',NULL,'df14fca8','2026-12-31 02:44:58.559827');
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
	created_at DATETIME NOT NULL, 
	heartbeat_at DATETIME, 
	finished_at DATETIME, 
	CONSTRAINT runs_pk PRIMARY KEY (id), 
	CONSTRAINT runs_task_sets_fk FOREIGN KEY(task_set_id) REFERENCES task_sets (id)
);
INSERT INTO "runs" VALUES('df14fca8','first','a8a919bfbda91582','finished',4,1,'["strict"]',0,'{}','["/data"]','[]',NULL,'2026-12-31 02:44:57.926390','2026-12-31 02:44:58.021953','2026-12-31 02:44:58.515304');
CREATE TABLE sqlsandbox_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT sqlsandbox_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "sqlsandbox_version" VALUES('0001');
CREATE TABLE task_sets (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	format TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	dialects TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT task_sets_pk PRIMARY KEY (id)
);
INSERT INTO "task_sets" VALUES('a8a919bfbda91582','pets','plain',4,'{"sqlite":4}','2026-12-31 02:44:57.897652');
CREATE TABLE tasks (
	task_set_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	identity TEXT NOT NULL, 
	occurrence INTEGER NOT NULL, 
	dialect TEXT NOT NULL, 
	db_id TEXT NOT NULL, 
	difficulty TEXT, 
	category TEXT, 
	question TEXT, 
	entry TEXT NOT NULL, 
	CONSTRAINT tasks_pk PRIMARY KEY (task_set_id, position), 
	CONSTRAINT tasks_task_sets_fk FOREIGN KEY(task_set_id) REFERENCES task_sets (id)
);
INSERT INTO "tasks" VALUES('a8a919bfbda91582',0,'1','sha256:3331022665bb911bbb9cebea0aab8f61',0,'sqlite','pets',NULL,NULL,'How old is the oldest pet?','{"position":0,"fields":{"id":1,"dialect":"sqlite","db_id":"pets","profile":"strict","gold_sql":["SELECT MAX(age) FROM pet"]},"question":"How old is the oldest pet?","evidence":null,"difficulty":null,"hints":{},"record":{"id":1,"db_id":"pets","dialect":"sqlite","question":"How old is the oldest pet?","gold_sql":"SELECT MAX(age) FROM pet"}}');
INSERT INTO "tasks" VALUES('a8a919bfbda91582',1,'2','sha256:4bb40a52336589c2f829ceab981d6902',0,'sqlite','pets',NULL,NULL,'How many pets are there?','{"position":1,"fields":{"id":2,"dialect":"sqlite","db_id":"pets","profile":"strict","gold_sql":["SELECT COUNT(*) FROM pet"]},"question":"How many pets are there?","evidence":null,"difficulty":null,"hints":{},"record":{"id":2,"db_id":"pets","dialect":"sqlite","question":"How many pets are there?","gold_sql":"SELECT COUNT(*) FROM pet"}}');
INSERT INTO "tasks" VALUES('a8a919bfbda91582',2,'3','sha256:cbf023d76d7ca6a19315f51f424d34a6',0,'sqlite','pets',NULL,NULL,'Remove the youngest.','{"position":2,"fields":{"id":3,"dialect":"sqlite","db_id":"pets","profile":"strict","gold_sql":["DELETE FROM pet WHERE age = 3"]},"question":"Remove the youngest.","evidence":null,"difficulty":null,"hints":{},"record":{"id":3,"db_id":"pets","dialect":"sqlite","question":"Remove the youngest.","gold_sql":"DELETE FROM pet WHERE age = 3"}}');
INSERT INTO "tasks" VALUES('a8a919bfbda91582',3,'4','sha256:7a9f6f14ba7bb63da80299c4ab8e2798',0,'sqlite','pets',NULL,NULL,'List the ages.','{"position":3,"fields":{"id":4,"dialect":"sqlite","db_id":"pets","profile":"strict","gold_sql":["SELECT age FROM pet"]},"question":"List the ages.","evidence":null,"difficulty":null,"hints":{},"record":{"id":4,"db_id":"pets","dialect":"sqlite","question":"List the ages.","gold_sql":"SELECT age FROM pet"}}');
CREATE INDEX tasks_by_identity ON tasks (task_set_id, identity);
CREATE INDEX answers_by_status ON answers (run_id, status);
COMMIT;
