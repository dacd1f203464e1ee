"""A shop on Django REST framework, with drf-spectacular's description at /schema: `shop.py PORT TOKEN`."""

import sys
from datetime import UTC, datetime

import django
from django.conf import settings

EXPORT_SECONDS = 4

settings.configure(
    SECRET_KEY="only for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    MEDIA_ROOT="media",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}},
    INSTALLED_APPS=[
        "django.contrib.auth",
        "django.contrib.contenttypes",
        "rest_framework.authtoken",
        "drf_spectacular",
    ],
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.TokenAuthentication"],
        "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
        "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
        "PAGE_SIZE": 20,
    },
    SPECTACULAR_SETTINGS={"TITLE": "Shop", "COMPONENT_SPLIT_REQUEST": True},
)
django.setup()

# Django's modules can be imported only once it is set up.
# ruff: noqa: E402
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection, models
from django.http import FileResponse, HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView
from rest_framework import decorators, filters, mixins, routers, serializers, viewsets
from rest_framework.authtoken.models import Token
from rest_framework.response import Response


class Model(models.Model):
    id = models.AutoField(primary_key=True)

    class Meta:
        abstract = True
        app_label = "shop"
        ordering = ["id"]


class Order(Model):
    customer = models.CharField(max_length=50)
    status = models.CharField(max_length=20)
    cents = models.IntegerField()


class Document(Model):
    file = models.FileField()


class Export(Model):
    customer = models.CharField(max_length=50)
    started = models.DateTimeField(auto_now_add=True)


def serializer_of(kind: type[Model]) -> type:
    meta = type("Meta", (), {"model": kind, "fields": "__all__"})
    return type(f"{kind.__name__}Serializer", (serializers.ModelSerializer,), {"Meta": meta})


class Orders(viewsets.ModelViewSet):
    queryset, serializer_class = Order.objects.all(), serializer_of(Order)
    filter_backends, search_fields = [filters.SearchFilter], ["=customer"]


class Documents(viewsets.ModelViewSet):
    queryset, serializer_class = Document.objects.all(), serializer_of(Document)

    @extend_schema(responses={(200, "application/octet-stream"): bytes})
    @decorators.action(detail=True)
    def content(self, request, pk):
        return FileResponse(self.get_object().file.open())


class Exports(mixins.CreateModelMixin, viewsets.GenericViewSet):
    queryset, serializer_class = Export.objects.all(), serializer_of(Export)

    @extend_schema(responses={202: serializer_class})
    def create(self, request):
        made = super().create(request).data
        return Response(made, 202, headers={"Location": f"/exports/{made['id']}/", "Retry-After": "1"})

    @extend_schema(responses={(200, "text/csv"): bytes, 202: None})
    def retrieve(self, request, pk):
        export = self.get_object()
        if (datetime.now(UTC) - export.started).total_seconds() < EXPORT_SECONDS:
            return Response({"status": "running"}, 202, headers={"Retry-After": "1"})
        orders = Order.objects.filter(customer=export.customer)
        return HttpResponse("".join(f"{each.id},{each.status},{each.cents}\n" for each in orders), "text/csv")


router = routers.SimpleRouter()
for name, views in {"orders": Orders, "documents": Documents, "exports": Exports}.items():
    router.register(name, views)
urlpatterns = [*router.urls, path("schema", SpectacularAPIView.as_view())]

if __name__ == "__main__":
    call_command("migrate", verbosity=0)
    with connection.schema_editor() as editor:
        for kind in (Order, Document, Export):
            editor.create_model(kind)
    Token.objects.create(user=User.objects.create(username="agent"), key=sys.argv[2])
    call_command("runserver", f"127.0.0.1:{sys.argv[1]}", "--noreload", "--skip-checks")
