BEGIN TRANSACTION;
CREATE TABLE blobs (digest TEXT PRIMARY KEY, zlib BLOB NOT NULL);
INSERT INTO "blobs" VALUES('117c5d6a0f57e8e25b4b29cfd7db1d73c3c5e5dbf67fbcb33d218bc295c32d25',X'7801CBCF49E1E5020005300157');
INSERT INTO "blobs" VALUES('7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c',X'7801CB4B2DE7020003E30155');
CREATE TABLE seen (
    conversation TEXT NOT NULL,
    turn TEXT NOT NULL,
    path BLOB NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (conversation, path, turn)
);
INSERT INTO "seen" VALUES('conversation','turn',X'612E747874','7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c');
CREATE TABLE snapshots (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE steps (
    conversation TEXT NOT NULL,
    turn TEXT NOT NULL,
    root BLOB NOT NULL,
    path BLOB NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    certain INTEGER NOT NULL
);
INSERT INTO "steps" VALUES('conversation','turn',X'2F6D6F7665642F73686F70',X'612E747874','["file", 420, "117c5d6a0f57e8e25b4b29cfd7db1d73c3c5e5dbf67fbcb33d218bc295c32d25", false]','["file", 420, "7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c", false]',1);
CREATE INDEX steps_by_turn ON steps (conversation, turn);
COMMIT;
PRAGMA user_version = 1;
