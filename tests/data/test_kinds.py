import csv
import gzip
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uptdnet.data import kinds
from uptdnet.data.kinds import KINDS, SUBKINDS, Meaning, interpret, label
from uptdnet.data.kinds.lexicon import entries, words

NO_OUTING = {"lodging", "transit", "errands", "work", "home", "other"}
# The kinds that fit each of Overture's top branches, and the branches below those that differ. Model-labelled.
OVERTURE = {
    "arts_and_entertainment": "entertainment culture",
    "nightlife_venue": "drink entertainment",
    "rural_attraction": "outdoors entertainment sights",
    "spiritual_advising": "errands",
    "science_attraction": "culture sights",
    "ticket_office_or_booth": "errands",
    "community_and_government": "errands work",
    "public_facility": "errands entertainment sights",
    "cultural_and_historic": "sights culture",
    "education": "work errands",
    "library": "culture",
    "food_and_drink": "food",
    "alcoholic_beverage_venue": "drink",
    "geographic_entities": "outdoors sights",
    "health_care": "errands",
    "lifestyle_services": "errands",
    "wellness_service": "errands entertainment",
    "personal_or_beauty_service": "errands entertainment",
    "lodging": "lodging",
    "services_and_business": "errands work",
    "housing_or_property_service": "home errands",
    "shopping": "shopping errands",
    "sports_and_recreation": "outdoors entertainment errands",
    "travel_and_transportation": "transit errands",
    "travel_service": "transit errands sights",
}


def each(text):
    return [category.strip() for line in text.strip().splitlines() for category in line.split(" | ")]


def rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def shares(title, cases):
    """The shares of categories that are given a fitting kind, another kind, and none."""
    found = [(interpret(category).kind, fitting) for category, fitting in cases]
    counts = Counter("right" if kind in fitting else "wrong" if kind else "none" for kind, fitting in found)
    result = {key: counts[key] / len(found) for key in ("right", "wrong", "none")}
    print(f"\n{title}, {len(found)} names:", *(f"{key} {share:.1%}" for key, share in result.items()))
    return result


def test_every_kind_has_a_general_subkind_and_routine_kinds_are_worth_nothing():
    assert all(SUBKINDS[kind].kind == kind for kind in KINDS)
    assert all((each.worth == 0) == (each.kind in NO_OUTING) for each in SUBKINDS.values())


@pytest.mark.parametrize("subkind", sorted(SUBKINDS.keys() - {"home", "other"}))
def test_a_subkinds_own_name_is_understood(subkind):
    assert interpret(subkind).subkind == subkind


@pytest.mark.parametrize(
    ("subkind", "categories"),
    {
        "cafe": """Coffee Shop | amenity=cafe | Café | CAFÉS | Caf\ufffd | coffeeShop | coffee_shop | Coffee & Tea
            Tea Room | catering.cafe | 4bf58dd8d48988d1e0931735 | Salon de thé | Kahvilat | Кофейня | 喫茶店 | 카페""",
        "restaurant": """Modern European Restaurant | Steak House | Noodle House | Italian | American (New) | Sushi Bar
            Food > Xanadu Restaurant | cuisine=xanadu | Restaurant savoyard | Ristoranti | Rumah Makan Padang
            Fischrestaurant | Рестораны | 日本料理店 | 川菜馆 | 국수집""",
        "museum": """Modern Art Museum | tourism=museum | University Museum | Musée de la bière | Museo del Vino
            Eisenbahnmuseum | Taidemuseo | Arkeoloji Müzesi | Muzeum | 博物館 | 국립박물관""",
        "bookshop": "Bookstores | shop=books | Librairie | Negozio di libri | Toko Buku | Книжный магазин",
        "station": "Subway | light_rail_station | railway=halt | Hauptbahnhof | Estación de tren | 地铁站",
        "pharmacy": "Drugstore / Pharmacy | Apotheken | Farmácia | Eczane | Аптека | ドラッグストア",
        "parking": "Car Park | Zoo Parking | Church Parking Lot | Parkhaus | Parque de estacionamento",
        "liquor store": "Wine Shop | shop=wine | Magasin de vins",
        "airport": "Airport Lounge | Airport Food Court | aeroway=gate",
        "college": "College Cafeteria | College Tennis Court | Bibliothèque universitaire",
    }.items(),
    ids=lambda value: value[:12],
)
def test_vocabularies_meet_in_a_subkind(subkind, categories):
    assert {category: interpret(category).subkind for category in each(categories)} == dict.fromkeys(
        each(categories), subkind
    )


@pytest.mark.parametrize(
    "category",
    each("""
        Home (private) | home | Apartment | Condos | Residential Building (Apartment / Condo) | Housing Development
        Dormitory | College Residence Hall | Trailer Park | Assisted Living | Craftsman | Duplex | Victorian | Modern
        Mom's house | Bob\u2019s place | Doctor's house | my place | Beach House | Apartment Tower | Residential Area
        privateResidence | Other - Home | building=house | building=apartments | landuse=residential
        4bf58dd8d48988d103941735 | 4D954B06A243A5684965B473 | 4bf58dd8d48988d1a3941735
        Home / Work / Other:Home | Community > Residential Building > Apartment or Condo | Homes > Castle
        Speakeasy, Home (private) | Bar;Home | Bar / Home | Home or Office | Residence > Home, Food > Cafe
        Bar, 4bf58dd8d48988d103941735 | Maison (privée) | Chez ma mère | Casa de mi amigo italiano | Condomínio
        Wohnung | Mehrfamilienhäuser | Wohngebäude | Woonhuis | Lägenhet | Parhus | Kerrostalo | Budynek mieszkalny
        Жилой дом | Ev (özel) | Rumah (pribadi) | 自宅 | 友達の家 | 住宅小区 | 房屋 | 아파트 | 친구집 | บ้าน
    """),
)
def test_a_residence_is_found(category):
    assert interpret(category).kind == "home"


@pytest.mark.parametrize(
    "category",
    each("""
        apartment_agent | Furniture / Home Store | Funeral Home | Opera House | Home Depot | Steak House | Hotel
        Home > Decor | Home & Garden | Home Services | home_and_rental_insurance | Modern Hotel | Victorian Pub
        Home / Work / Other:Corporate / Office | tourism=guest_house | Casa de cambio | Krankenhaus | Rumah Sakit
        Дом культуры | 家具店 | 国家公园 | Soccer Field
    """),
)
def test_a_venue_is_surely_no_residence(category):
    meaning = interpret(category)
    assert meaning.sure
    assert meaning.kind not in ("home", "other")


@pytest.mark.parametrize(
    "category",
    each("""
        Building | building=yes | Neighborhood | City | Road | highway=residential | Moving Target | Farm | Pool
        Roof Deck | Other Nightlife | My Office | Apartment Gym | Art House | Maison de la culture | Pizza Oven
        Vacation Rental | Landmarks and Outdoors > Structure | Travel and Transportation > Road | Xanadupark
    """),
)
def test_what_may_be_no_venue_is_unsure(category):
    meaning = interpret(category)
    assert meaning.kind not in (None, "home")
    assert not meaning.sure


@pytest.mark.parametrize(
    "category", ["", " ", "Other", "General", "point_of_interest", "Xanadu", "42", "cat_17", "12cd", "f" * 24, ">"]
)
def test_words_that_tell_nothing(category):
    assert interpret(category) == Meaning(None, False)
    assert interpret(category).kind is None


def test_a_path_speaks_for_an_unknown_last_level():
    assert interpret("Food > Xanadu").kind == "food"
    assert interpret("Food > Wine Bar").kind == "drink"
    assert interpret("shop=xanadu").kind == "shopping"
    assert interpret("office=tourism").kind == "work"


@pytest.mark.parametrize(
    ("worth", "categories"),
    [
        (1, "Bakery | Brewery | Monument / Landmark | Beach | Movie Theater | Baseball Stadium | Farmers Market"),
        (0.15, "Fast Food Restaurant | Deli / Bodega | Mall | Church | Library | Playground | Bridge | Spa / Massage"),
        (0.05, "Electronics Store | Tennis Court | Cemetery | Convention Center"),
        (0, "Grocery Store | Gym / Fitness Center | Gas Station | Restaurant Supplies | Business Park | Hotel Pool"),
    ],
)
def test_worth(worth, categories):
    assert {SUBKINDS[interpret(category).subkind].worth for category in each(categories)} == {worth}


@pytest.mark.parametrize(
    ("category", "shown"),
    [
        ("4bf58dd8d48988d1e0931735", "Coffee Shop"),
        ("amenity=ice_cream", "ice cream"),
        ("shop=yes", "shop"),
        ("A > B > Wine Bar", "Wine Bar"),
        ("Food:Deli / Bodega", "Deli / Bodega"),
        ("art_gallery", "art gallery"),
        ("Café", "Café"),
        ("St. Patrick's Pub", "St. Patrick's Pub"),
        ("", ""),
    ],
)
def test_label(category, shown):
    assert label(category) == shown


@given(st.text() | st.lists(st.sampled_from([*"=>:/,(*'家 ", "home", "shop", "de", "of", "my", "bar"])).map("".join))
def test_any_text_has_a_meaning_and_never_hides_a_residence(text):
    meaning = interpret(text)
    assert meaning.subkind in SUBKINDS or meaning == Meaning(None, False)
    assert not (meaning.kind == "other" and meaning.sure)
    assert interpret(f"{text}, Home (private)").kind == "home"
    assert isinstance(label(text), str)


def test_a_very_long_category():
    assert interpret("xanadu " * 20_000 + "x" * 100_000 + " museum") == Meaning("museum", True)


@pytest.mark.parametrize("order", ["head_last", "head_first"])
def test_each_term_can_be_found_and_has_one_meaning(order):
    titles = {}
    for path in (Path(kinds.__file__).with_name("words") / order).iterdir():
        for title, terms in entries(path):
            for term in terms:
                assert term
                assert "".join(words(term)) == term.replace("=", "").strip("*")
                assert titles.setdefault(term, title) == title, term


def test_no_numerical_library_is_imported():
    code = "import sys; from uptdnet.data.kinds import interpret; interpret('Bar'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "polars"} & set(modules)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("Foursquare_Washington_Baltimore.csv", "spot_categ"),
        ("foursquare_nyc.csv.gz", "category"),
        ("helsinki_places.csv", "category"),
        ("flickr/poi-Edin.csv", "poiCat"),
        ("flickr/poi-Glas.csv", "poiCat"),
        ("flickr/poi-Osak.csv", "poiCat"),
    ],
)
def test_every_real_category_is_known(real_file, name, column):
    categories = {row[column] for row in rows(real_file(f"data/{name}"))} - {""}
    assert [category for category in categories if interpret(category).kind is None] == []


def test_foursquares_ids_and_residences(real_file):
    for row in rows(real_file("data/categories/foursquare.csv")):
        assert interpret(row["id"]) == interpret(row["english"])
        assert label(row["id"]) == row["english"]
        if row["path"].startswith("Residence"):
            assert interpret(row["english"]).kind == interpret(row["path"]).kind == "home"


@pytest.mark.parametrize("language", ["french", "italian"])
def test_agreement_with_foursquares_english_names(real_file, language):
    table = rows(real_file("data/categories/foursquare.csv"))
    cases = [(row[language], [kind]) for row in table if row[language] and (kind := interpret(row["english"]).kind)]
    assert shares(language, cases)["right"] > 0.88


def test_agreement_with_overtures_branches(real_file):
    cases = []
    for row in rows(real_file("data/categories/overture.csv")):
        levels = row["path"].split(" > ")[:2]
        cases.append((row["category"], OVERTURE.get(levels[-1], OVERTURE[levels[0]]).split()))
    assert shares("Overture", cases)["right"] > 0.92
