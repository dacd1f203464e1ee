"""Store files in chunks, and a reply's name and type"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_blobs")),
    )
    op.create_index(op.f("ix_blobs_expires_at"), "blobs", ["expires_at"])
    op.create_table(
        "chunks",
        sa.Column("blob_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name=op.f("fk_chunks_blob_id")),
        sa.PrimaryKeyConstraint("blob_id", "number", name=op.f("pk_chunks")),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Most large files are compressed already, and trying again would take most of an upload's time.
        op.execute("ALTER TABLE chunks ALTER COLUMN content SET STORAGE EXTERNAL")
    op.create_table(
        "files",
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content_type", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("link_key", sa.Text(), nullable=False),
        sa.Column("is_whole", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["path"], ["blobs.id"], name=op.f("fk_files_path"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("path", name=op.f("pk_files")),
    )
    op.create_index(op.f("ix_files_key_id"), "files", ["key_id"])
    for name in ("name", "content_type", "link_key"):
        op.add_column("replies", sa.Column(name, sa.Text(), nullable=True))
