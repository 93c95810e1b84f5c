"""Mappings against SAP's published metadata, and against a V4 service of our own."""

import pytest

from cartage_core.contracts.children import Children
from cartage_core.contracts.context import RunContext, Services
from cartage_core.destinations.odata import ODataDestination
from cartage_core.errors import CartageError
from tests.support.needs import reference
from tests.support.odata import as_json, edmx, error
from tests.support.sap import Journal

TABLES = {"items": None, "schedules": "items", "terms": None, "texts": None}
ITEM, LINE = "to_Item[].SalesOrderItem", "to_Item[].to_ScheduleLine[].ScheduleLineOrderQuantity"
ORDERS = ("API_SALES_ORDER_SRV", "A_SalesOrder")
OWN = edmx("""
<ComplexType Name="Place"><Property Name="City" Type="Edm.String"/><Property Name="Zip" Type="S.Zip"/></ComplexType>
<TypeDefinition Name="Zip" UnderlyingType="Edm.String" MaxLength="5"/>
<EntityType Name="Base"><Key><PropertyRef Name="Id"/></Key><Property Name="Id" Type="Edm.Int32"/></EntityType>
<EntityType Name="Shop" BaseType="S.Base">
  <Property Name="Place" Type="S.Place"/><Property Name="Rent" Type="Edm.Decimal"/>
  <Property Name="Made" Type="Edm.Date"/><Property Name="Owner" Type="Edm.String"/>
  <Property Name="Logo" Type="Edm.Stream"/><Property Name="Code" Type="Edm.String"/>
</EntityType>
<EntityContainer Name="C"><EntitySet Name="Shops" EntityType="S.Shop"/><EntitySet Name="Old" EntityType="S.Shop"/>
</EntityContainer>
<Annotations Target="S.Shop/Made"><Annotation Term="SAP__core.Computed"/></Annotations>
<Annotations Target="S.Shop/Code"><Annotation Term="SAP__common.IsDigitSequence"/></Annotations>
<Annotations Target="S.C/Shops"><Annotation Term="Capabilities.InsertRestrictions"><Record>
  <PropertyValue Property="NonInsertableProperties"><Collection><PropertyPath>Owner</PropertyPath></Collection>
  </PropertyValue></Record></Annotation></Annotations>
<Annotations Target="com.example.C/Old"><Annotation Term="Capabilities.InsertRestrictions"><Record>
  <PropertyValue Property="Insertable" Bool="false"/></Record></Annotation></Annotations>
""")


@pytest.fixture
def build(tmp_path, gateway):
    def build(mapping, target=ORDERS, tables=(), **options):
        service, entity = target
        content = OWN if service == "OWN" else reference("odata", f"{service}.edmx").read_bytes()
        gateway.serve_metadata(service, content)
        options |= {"service": service, "entity": entity, "mapping": mapping}
        destination = ODataDestination(gateway.settings, options, tmp_path)
        destination.bind(RunContext("p", "p", "dev", "1", Services(), print, print, children=Children(dict(tables))))
        destination.prepare(live=True)
        return destination

    return build


def order(*items, **more):
    return {"order": "A", "items": list(items), "terms": [], "texts": [], "_source": "orders:2"} | more


def item(number, *quantities):
    lines = [{"quantity": one, "_source": f"schedules:{one}"} for one in quantities]
    return {"item": number, "schedules": lines, "_source": f"items:{number}"}


def lines(*quantities):
    return {"to_ScheduleLine": [{"ScheduleLineOrderQuantity": one} for one in quantities]}


def test_a_whole_partner(build):
    mapping = {
        "name": "OrganizationBPName1",
        "roles.role": "to_BusinessPartnerRole[].BusinessPartnerRole",
        "roles.from": "to_BusinessPartnerRole[].ValidFrom",
        "city": "to_BusinessPartnerAddress[].CityName",
        "phones.number": "to_BusinessPartnerAddress[].to_PhoneNumber[].PhoneNumber",
        "iban": "to_BusinessPartnerBank[0].IBAN",
        "codes.code": "to_Customer.to_CustomerCompany[].CompanyCode",
        "area": "to_Customer.to_CustomerSalesArea[].SalesOrganization",
        "supplier": "to_Supplier.SupplierAccountGroup",
    }
    constants = {"BusinessPartnerCategory": 2, "to_BusinessPartnerBank[].BankIdentification": "0001"}
    tables = dict.fromkeys(["roles", "phones", "codes"])
    destination = build(mapping, ("API_BUSINESS_PARTNER", "A_BusinessPartner"), tables, constants=constants)
    record = {"name": "Söhne", "city": "Köln", "iban": "DE02", "area": "1010", "supplier": " "}
    record |= {"roles": [{"role": "FLCU00", "from": "1970-01-02"}, {"role": "FLCU01"}]}
    record |= {"phones": [{"number": "1"}, {"number": "2"}], "codes": [{"code": "1010"}]}
    assert destination.preview([record]) == [
        {
            "OrganizationBPName1": "Söhne",
            "BusinessPartnerCategory": "2",
            "to_BusinessPartnerRole": [
                {"BusinessPartnerRole": "FLCU00", "ValidFrom": "/Date(86400000+0000)/"},
                {"BusinessPartnerRole": "FLCU01"},
            ],
            "to_BusinessPartnerAddress": [{"CityName": "Köln", "to_PhoneNumber": [{"PhoneNumber": n} for n in "12"]}],
            "to_BusinessPartnerBank": [{"IBAN": "DE02", "BankIdentification": "0001"}],
            "to_Customer": {
                "to_CustomerCompany": [{"CompanyCode": "1010"}],
                "to_CustomerSalesArea": [{"SalesOrganization": "1010"}],
            },
        }
    ]


def test_a_product_with_two_plants_and_distinct_descriptions(build):
    mapping = {"product": "Product", "plant": "to_Plant[].Plant", "text": "to_Description[].ProductDescription"}
    destination = build(mapping, ("API_PRODUCT_SRV", "A_Product"), group_by="product", distinct="to_Description")
    [made] = destination.preview([{"product": "P", "plant": plant, "text": "Pump"} for plant in "12"])
    assert (made["to_Plant"], made["to_Description"]) == (
        [{"Plant": "1"}, {"Plant": "2"}],
        [{"ProductDescription": "Pump"}],
    )


def test_an_item_with_two_schedule_lines_is_sent_once_from_tables_and_from_a_group(build):
    expected = [{"to_Item": [{"SalesOrderItem": "10"} | lines("1", "2"), {"SalesOrderItem": "20"}]}]
    nested = build({"items.item": ITEM, "schedules.quantity": LINE}, tables=TABLES)
    assert nested.preview([order(item("10", "1", "2"), item("20"))]) == expected
    rows = [{"order": "A", "item": n, "quantity": q} for n, q in [("10", "1"), ("20", ""), ("10", "2")]]
    assert build({"item": ITEM, "quantity": LINE}, group_by="order").preview(rows) == expected


def test_a_table_that_is_not_mapped_still_gives_the_rows_between(build):
    destination = build({"schedules.quantity": LINE}, tables=TABLES)
    assert destination.preview([order(item("10", "1", "2"), item("20", "3"))]) == [
        {"to_Item": [lines("1", "2"), lines("3")]}
    ]


def test_a_child_that_fills_a_structure_has_one_row_at_most(build):
    destination = build({"terms.code": "CustomerPaymentTerms"}, tables=TABLES)
    terms = [{"code": "Z1", "_source": "terms:2"}, {"code": "Z1", "_source": "terms:3"}]
    none, one, two = destination.preview([order(terms=terms[:count]) for count in range(3)])
    assert (none, one) == ({}, {"CustomerPaymentTerms": "Z1"}) and "several rows" in two["rejected"]


@pytest.mark.parametrize(
    ("target", "source"),
    [
        ("to_Item(SalesOrder='',SalesOrderItem='000020')/Material", "items:20"),
        ("/A_SalesOrderItem(SalesOrder='',SalesOrderItem='10')/Material", "items:10"),
        ("to_Item('20')/to_ScheduleLine/ScheduleLineOrderQuantity", "schedules:3"),
        ("to_Item/0/to_ScheduleLine/1", "schedules:2"),
        ("SoldToParty", "orders:2"),
        ("to_Item/Material", None),
        ("to_Item(SalesOrderItem='30')", None),
        ("", None),
    ],
)
def test_the_target_of_an_error_names_a_row(build, gateway, target, source):
    destination = build({"items.item": ITEM, "schedules.quantity": LINE}, tables=TABLES)
    gateway.answer(error(400, "No", [{"message": "No", "target": target}]))
    outcome = Journal([order(item("10", "1", "2"), item("20", "3"))]).post(destination)[0]
    assert (outcome.status, outcome.details[0].get("_source")) == ("rejected", source)


def test_a_value_that_does_not_fit_names_its_row(build):
    destination = build({"items.item": ITEM, "schedules.quantity": LINE}, tables=TABLES)
    outcome = Journal([order(item("1x", "1", "2.0001"))]).post(destination, "dry_run")[0]
    assert [one["_source"] for one in outcome.details] == ["items:1x", "schedules:2.0001"]


def test_v4_has_structures_defined_types_and_annotations(build, gateway):
    destination = build({"city": "Place.City", "zip": "Place.Zip", "rent": "Rent", "code": "Code"}, ("OWN", "Shops"))
    [unfit] = destination.preview([{"zip": "123456", "rent": "1.5", "code": "x"}])
    assert [limit in unfit["rejected"] for limit in ("longer than 5", "0 decimals", "digits only")] == [True] * 3
    gateway.answer(as_json({"Id": 7}, 201))
    assert Journal([{"city": "Köln", "rent": "5"}]).post(destination)[0].created == {"Id": "7"}
    assert gateway.writes[0].body.decode() == '{"Rent":5,"Place":{"City":"Köln"}}'


@pytest.mark.parametrize(
    ("target", "mapping", "said"),
    [
        (ORDERS, {"a": "SoldToPraty"}, "Did you mean 'SoldToParty'"),
        (ORDERS, {"a": "TotalNetAmount"}, "cannot be given when a document is created"),
        (ORDERS, {"a": "to_Item.Material"}, r"Write to_Item\[\].Property"),
        (ORDERS, {"a": "to_Item[]"}, "does not end in a property"),
        (ORDERS, {"a": "SoldToParty.Name"}, "holds a single value"),
        (ORDERS, {"a": "to_Item[]/Material"}, "is not a target"),
        (ORDERS, {"a": "SoldToParty", "b": "SoldToParty"}, "two values are mapped"),
        (ORDERS, {"items.item": ITEM, "texts.text": "to_Item[].Material"}, "both 'items' and 'texts'"),
        ((ORDERS[0], "A_SalesOrderScheduleLine"), {"a": "ScheduleLine"}, "nothing can be created"),
        ((ORDERS[0], "A_SalesOrders"), {"a": "SoldToParty"}, "Did you mean 'A_SalesOrder'"),
        (("OWN", "Old"), {"a": "Rent"}, "nothing can be created"),
        (("OWN", "Shops"), {"a": "Made"}, "cannot be given"),
        (("OWN", "Shops"), {"a": "Owner"}, "cannot be given"),
        (("OWN", "Shops"), {"a": "Logo"}, "type Stream"),
    ],
)
def test_mistakes(build, target, mapping, said):
    with pytest.raises(CartageError, match=said):
        build(mapping, target, TABLES)


def test_validate_names_each_mistake_with_its_line(project):
    project.pipeline(mapping={"order": "Reference"}, constants={"SalesOrderType": "TOOLONG"})
    lines = project.workspace.read("pipelines/p.yaml").splitlines()
    said = project.cartage("validate").text
    for word, problem in [
        ("Reference", "A_SalesOrderType has no property"),
        ("TOOLONG", "the constant 'TOOLONG' is longer"),
    ]:
        [line] = [at for at, text in enumerate(lines, 1) if word in text]
        assert f"pipelines/p.yaml:{line}: {problem}" in said
