"""Link calls in the audit, and share leases and cookie jars between replicas"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("call_id", "parent_id", "reason"):
        op.add_column("audit", sa.Column(name, sa.Text(), nullable=True))
    op.add_column("revisions", sa.Column("origin", sa.JSON(none_as_null=True), nullable=True))
    # Only the current revision's origin was kept, on its collection.
    op.execute(
        "UPDATE revisions SET origin = (SELECT origin FROM collections"
        " WHERE collections.id = revisions.collection_id AND collections.revision = revisions.number)"
    )
    op.add_column("seeds", sa.Column("mock", sa.Boolean(), nullable=True))
    op.create_index("ix_replies_key_id_expires_at_size", "replies", ["key_id", "expires_at", "size"])
    op.create_table(
        "leases",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_leases")),
    )
    op.create_table(
        "cookie_jars",
        sa.Column("spec_id", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("ciphertext", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["spec_id"], ["specs.id"], name=op.f("fk_cookie_jars_spec_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("spec_id", "caller", name=op.f("pk_cookie_jars")),
    )
